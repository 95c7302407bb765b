namespace RlConformance;

/// <summary>Sets up a framework's own dispatch for <c>--rl-bench</c>, with callbacks that do nothing.</summary>
/// <remarks>
/// Write the abstract members. Each virtual one adds a workload, and leaves it out by returning null. Only the
/// delegates that they return are timed. Build in the Release configuration.
/// </remarks>
/// <typeparam name="TCallback">The framework's type of callback.</typeparam>
public abstract class Benchmark<TCallback>
    where TCallback : class
{
    /// <summary>A new callback whose step hook does nothing.</summary>
    public abstract TCallback NewCallback();

    /// <summary>What a step does for these callbacks: counters, locals and the hook.</summary>
    public abstract Action Step(IReadOnlyList<TCallback> callbacks);

    /// <summary>A new callback that leaves the step hook alone.</summary>
    public virtual TCallback? NewIdleCallback() => null;

    /// <summary>The framework's list of these callbacks.</summary>
    public virtual TCallback? WrapList(IReadOnlyList<TCallback> children) => null;

    /// <summary>Gathering and merging the loss terms of one callback for each name.</summary>
    public virtual Action? Loss(IReadOnlyList<string> names) => null;

    /// <summary>A new trainer's run on one CartPole: one rollout of so many steps, and so many updates.</summary>
    public virtual Action? Training(IReadOnlyList<TCallback> callbacks, int steps, int updates) => null;

    /// <summary>How many env steps such a run makes for each step hook.</summary>
    public virtual int StepsPerHook(int steps) => 1;
}
