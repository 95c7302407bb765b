namespace Port;

// counting: the trainer calls these before it tells the callbacks.
public sealed class Counters
{
    /// <summary>Transitions made, over all envs.</summary>
    public long Timesteps { get; set; }

    /// <summary>Updates made.</summary>
    public long Updates { get; set; }

    public void CountStep(IReadOnlyList<Transition> step)
    {
        // TODO: a step holds one transition for each env.
    }

    public void CountUpdate()
    {
        // TODO
    }

    public void Restart()
    {
        // TODO: a restarted run counts from 0.
    }
}

public abstract partial class Callback
{
    /// <summary>This callback's step hooks so far, the present one included.</summary>
    public long Calls { get; set; }

    // TODO: count the call.
    public bool Step() => OnStep();
}
