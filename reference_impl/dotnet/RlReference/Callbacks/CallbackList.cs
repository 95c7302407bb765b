namespace RlReference;

/// <summary>Several callbacks as one. Each hook reaches them in order; lists nest to any depth.</summary>
public class CallbackList : Callback
{
    private readonly Callback[] _callbacks;

    public CallbackList(params Callback[] callbacks)
        : this(callbacks.AsEnumerable())
    {
    }

    public CallbackList(IEnumerable<Callback> callbacks)
    {
        _callbacks = [.. callbacks];
        if (Array.Exists(_callbacks, callback => callback is null))
        {
            throw new ArgumentException("A list of callbacks cannot hold null.", nameof(callbacks));
        }
    }

    public override IEnumerable<Callback> Children => _callbacks.AsReadOnly();

    public override void OnRolloutStart() => Tell(callback => callback.OnRolloutStart());

    public override void OnEpisodeStart(int env) => Tell(callback => callback.OnEpisodeStart(env));

    /// <summary>Everyone hears the step, and one vote to stop wins.</summary>
    protected override Vote OnStep()
    {
        var vote = Vote.Continue;
        foreach (var callback in _callbacks)
        {
            if (callback.Step() == Vote.Stop)
            {
                vote = Vote.Stop;
            }
        }

        return vote;
    }

    public override void OnEpisodeEnd(EpisodeSummary episode) => Tell(callback => callback.OnEpisodeEnd(episode));

    public override void OnRolloutEnd(IReadOnlyList<Transition> batch) => Tell(callback => callback.OnRolloutEnd(batch));

    /// <summary>Merges into a new dictionary. Null is skipped, and of equal keys the later wins.</summary>
    public override IReadOnlyDictionary<string, LossTerm>? OnTrainStep(string group, IReadOnlyList<Transition> minibatch)
    {
        Dictionary<string, LossTerm>? merged = null;
        foreach (var callback in _callbacks)
        {
            foreach (var (key, term) in callback.OnTrainStep(group, minibatch) ?? Losses.None)
            {
                (merged ??= [])[key] = term;
            }
        }

        return merged;
    }

    public override void OnTrainEnd(TrainRound round) => Tell(callback => callback.OnTrainEnd(round));

    public override void OnIterationEnd() => Tell(callback => callback.OnIterationEnd());

    public override void OnEvaluationEnd(Evaluation evaluation) => Tell(callback => callback.OnEvaluationEnd(evaluation));

    /// <summary>Sends out a hook that has no result.</summary>
    protected virtual void Tell(Action<Callback> hook) => Array.ForEach(_callbacks, hook);
}
