namespace RlReference;

/// <summary>What a checkpoint keeps of one learner.</summary>
public sealed record LearnerState(
    int ObservationSize, IReadOnlyList<double> Weights, AdamState Optimizer, ulong Random, IReadOnlyList<Transition> Memory);

/// <summary>Q-learning for one group, from a replay memory, with a Huber loss.</summary>
public sealed class QLearner
{
    /// <summary>The name of the algorithm's own loss term.</summary>
    public const string LossKey = "td";

    private readonly TrainerOptions _options;
    private readonly SplitMix _random;

    internal QLearner(string group, IEnvironment env, TrainerOptions options, int rank)
    {
        (Group, _options) = (group, options);
        _random = new SplitMix((ulong)(uint)options.Seed << 32 | (uint)rank);
        Policy = new LinearPolicy(env.ObservationSize, env.ActionCount, options.Exploration, _random);
        Optimizer = new Adam(Policy.Parameters, options.LearningRate);
        Memory = new ReplayMemory(options.MemorySize);
    }

    public string Group { get; }

    public LinearPolicy Policy { get; }

    public Adam Optimizer { get; }

    public ReplayMemory Memory { get; }

    internal Transition[] Sample() =>
        [.. Enumerable.Range(0, _options.MinibatchSize).Select(_ => Memory[_random.Next(Memory.Count)])];

    internal Dictionary<string, LossTerm> OwnTerms(IReadOnlyList<Transition> minibatch)
    {
        var (loss, gradient) = (0.0, new double[Policy.Weights.Count]);
        foreach (var (_, observation, action, reward, next, terminated, _) in minibatch)
        {
            // A truncated episode would have gone on, so only termination ends the return.
            var future = terminated ? 0 : Policy.Value(next, Policy.BestAction(next));
            var error = Policy.Value(observation, action) - (reward + _options.Discount * future);
            var slope = Math.Clamp(error, -1, 1);
            loss += slope * (error - slope / 2) / minibatch.Count;
            for (var i = 0; i < observation.Length; i++)
            {
                gradient[action * observation.Length + i] += slope * observation[i] / minibatch.Count;
            }
        }

        return new() { [LossKey] = new LossTerm(loss, gradient) };
    }

    internal void Update(IReadOnlyDictionary<string, LossTerm> terms) =>
        Optimizer.Step(Losses.Gradient(terms, Policy.Weights.Count));

    internal LearnerState Capture() =>
        new(Policy.ObservationSize, [.. Policy.Weights], Optimizer.Capture(), _random.State, [.. Memory]);

    // A file can hold null wherever it likes, whatever the types say.
    internal bool Fits(LearnerState? state) =>
        state is { Weights: not null, Optimizer: { Steps: >= 0, Mean: not null, MeanSquare: not null } adam, Memory: not null }
        && state.ObservationSize == Policy.ObservationSize
        && new[] { state.Weights, adam.Mean, adam.MeanSquare }.All(numbers => numbers.Count == Policy.Weights.Count)
        && state.Memory.All(Fits);

    internal void Restore(LearnerState state)
    {
        state.Weights.ToArray().CopyTo(Policy.Parameters, 0);
        Optimizer.Restore(state.Optimizer);
        _random.State = state.Random;
        Memory.Clear();
        foreach (var transition in state.Memory)
        {
            Memory.Add(transition);
        }
    }

    private bool Fits(Transition? transition) =>
        transition?.Observation?.Length == Policy.ObservationSize
        && transition.NextObservation?.Length == Policy.ObservationSize
        && (uint)transition.Action < Policy.ActionCount;
}
