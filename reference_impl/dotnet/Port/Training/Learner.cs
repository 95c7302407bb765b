namespace Port;

/// <summary>A placeholder for your algorithm: it acts at random, and its one weight learns the mean reward.</summary>
public sealed class Learner(int seed)
{
    public const string LossKey = "value";
    private const double LearningRate = 0.1;

    private readonly Random _random = new(seed);

    /// <summary>Raised with the gradient, just before the weight changes.</summary>
    public event Action<double>? Updating;

    public double Weight { get; set; }

    /// <summary>It explores only in training mode.</summary>
    public bool IsTraining { get; set; } = true;

    public int Act(IEnvironment env) => IsTraining ? _random.Next(env.ActionCount) : 0;

    public Terms OwnTerms(IReadOnlyList<Transition> batch)
    {
        var error = Weight - batch.Average(step => step.Reward);
        return new() { [LossKey] = new LossTerm(error * error / 2, error) };
    }

    public void Update(Terms terms)
    {
        var gradient = terms.Values.Sum(term => term.Gradient);
        Updating?.Invoke(gradient);
        Weight -= LearningRate * gradient;
    }
}
