namespace Port;

// locals: what a callback can see of the run. The trainer calls these before it tells the callbacks.
public sealed class Locals
{
    /// <summary>Each env's latest transition; null before a run's first step.</summary>
    public IReadOnlyList<Transition>? LastStep { get; private set; }

    /// <summary>The vector steps in the present rollout.</summary>
    public int RolloutSteps { get; private set; }

    /// <summary>The iterations that this run has finished.</summary>
    public int Iteration { get; private set; }

    /// <summary>The timesteps that this run was asked for.</summary>
    public long? Budget { get; private set; }

    public void StartRun(long budget)
    {
        // TODO: nothing of the run before may show in this one.
    }

    public void StartRollout()
    {
        // TODO
    }

    public void ShowStep(IReadOnlyList<Transition> step)
    {
        // TODO
    }

    public void EndIteration()
    {
        // TODO
    }
}
