namespace RlReference;

/// <summary>Owns one training env's episode under way, which outlives a run.</summary>
internal sealed class EnvRunner(IEnvironment env, int index)
{
    private float[]? _observation;
    private double _return;
    private int _length;
    private bool _announced;
    private EpisodeSummary? _ended;

    /// <summary>What the next action is to be chosen on. An episode is started if none is under way.</summary>
    public float[] Observe()
    {
        if (_observation is null)
        {
            (_observation, _return, _length, _announced) = ([.. env.Reset()], 0, 0, false);
        }

        return _observation;
    }

    /// <summary>Takes a step. If that ends the episode, the next is started at once.</summary>
    public Transition Step(int action)
    {
        var before = Observe();
        _observation = null; // If the env throws we do not know where it is, so it starts afresh.
        var result = env.Step(action);
        var step = new Transition(
            index, before, action, result.Reward, [.. result.Observation], result.Terminated, result.Truncated);
        (_return, _length) = (_return + step.Reward, _length + 1);
        if (step.Done)
        {
            _ended = new EpisodeSummary(index, _return, _length);
            Observe();
        }
        else
        {
            _observation = step.NextObservation;
        }

        return step;
    }

    /// <summary>Abandons the episode under way.</summary>
    public void Forget() => (_observation, _ended) = (null, null);

    /// <summary>True once for each episode, before its first step.</summary>
    public bool TakeStart()
    {
        (var isNew, _announced) = (!_announced, true);
        return isNew;
    }

    /// <summary>Gives each ended episode once.</summary>
    public EpisodeSummary? TakeEnd()
    {
        (var ended, _ended) = (_ended, null);
        return ended;
    }
}
