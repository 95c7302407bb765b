namespace Port;

/// <summary>A small training loop with one callback. What it leaves open is in the folder Callbacks.</summary>
public sealed partial class Trainer(IReadOnlyList<IEnvironment> envs, int rollout, int updates, int seed)
{
    private readonly Episode?[] _episodes = new Episode?[envs.Count];
    private readonly Queue<Action> _deferred = new();

    public IReadOnlyList<IEnvironment> Envs => envs;

    public Learner Learner { get; } = new(seed);

    public Counters Counters { get; } = new();

    public Locals Locals { get; } = new();

    /// <summary>Takes an evaluation's score, with the timesteps that it was measured at.</summary>
    public Action<double, long>? LogScore { get; init; }

    /// <summary>The callback of the present or latest run.</summary>
    public Callback Callback { get; private set; } = new CallbackList([]);

    /// <summary>Trains for <paramref name="budget"/> more timesteps, rounded up to a whole rollout.</summary>
    public void Learn(long budget, Callback callback, bool restart = false)
    {
        if (restart)
        {
            Counters.Restart();
            Array.Clear(_episodes);
        }

        Callback = callback;
        _deferred.Clear();
        Locals.StartRun(budget);
        callback.Setup(this, parent: null);
        RestoreCallbacks();
        Abort.RunAll([() => Run(budget), callback.OnTrainingEnd]);
    }

    /// <summary>Calls <paramref name="action"/> once every callback has heard the present step.</summary>
    public void Defer(Action action) => _deferred.Enqueue(action);

    private void Run(long budget)
    {
        Callback.OnTrainingStart();
        for (var left = budget; left > 0 && Iterate(); left -= envs.Count * rollout)
        {
            Locals.EndIteration();
        }
    }

    /// <summary>Collects a rollout and trains on it. False if a callback stopped the run.</summary>
    private bool Iterate()
    {
        List<Transition> batch = [];
        Locals.StartRollout();
        Callback.OnRolloutStart();
        for (var i = 0; i < rollout; i++)
        {
            if (!Step(batch))
            {
                return false;
            }
        }

        Callback.OnRolloutEnd(batch);
        List<Terms> steps = [];
        for (var i = 0; i < updates; i++)
        {
            steps.Add(Loss.Join(Learner.OwnTerms(batch), Callback.OnTrainStep(batch)));
            Learner.Update(steps[^1]);
            Counters.CountUpdate();
        }

        Callback.OnTrainEnd(steps, Loss.Summarize(steps));
        return true;
    }

    private bool Step(List<Transition> batch)
    {
        var episodes = Enumerable.Range(0, envs.Count).Select(env => _episodes[env] ?? StartEpisode(env)).ToArray();
        var step = episodes.Select((episode, env) => episode.Step(envs[env], Learner.Act(envs[env]))).ToArray();
        batch.AddRange(step);
        Counters.CountStep(step);
        Locals.ShowStep(step);
        var goOn = Callback.Step();
        foreach (var env in Enumerable.Range(0, envs.Count).Where(env => step[env].Done))
        {
            _episodes[env] = null;
            Callback.OnEpisodeEnd(env, episodes[env].Length, episodes[env].Return);
        }

        while (_deferred.TryDequeue(out var action))
        {
            action();
        }

        return goOn;
    }

    private Episode StartEpisode(int env)
    {
        var episode = _episodes[env] = new Episode(envs[env].Reset());
        Callback.OnEpisodeStart(env);
        return episode;
    }

    private sealed class Episode(float[] observation)
    {
        public int Length { get; private set; }

        public double Return { get; private set; }

        public Transition Step(IEnvironment env, int action)
        {
            var (next, reward, terminated, truncated) = env.Step(action);
            var step = new Transition(observation, action, reward, next, terminated, truncated);
            (observation, Length, Return) = (next, Length + 1, Return + reward);
            return step;
        }
    }
}
