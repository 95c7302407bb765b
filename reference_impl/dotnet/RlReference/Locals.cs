namespace RlReference;

/// <summary>The present values of one run. Each run has its own, so nothing shows from the one before.</summary>
public sealed class Locals
{
    internal Locals(long budget) => Budget = budget;

    /// <summary>The timesteps that this run was asked for.</summary>
    public long Budget { get; }

    /// <summary>The timesteps that this run has made.</summary>
    public long Timesteps { get; internal set; }

    /// <summary>The share of the budget that is used, from 0 to 1.</summary>
    public double Progress => Budget == 0 ? 1 : Math.Min(1, (double)Timesteps / Budget);

    /// <summary>The iterations that this run finished before the one under way.</summary>
    public long Iteration { get; internal set; }

    /// <summary>The vector steps in the present rollout.</summary>
    public int RolloutSteps { get; internal set; }

    /// <summary>Each env's latest transition; null before the run's first step.</summary>
    public IReadOnlyList<Transition>? LastStep { get; internal set; }

    /// <summary>What each env's next action is chosen on: after an episode's end, the next episode's first observation.</summary>
    public IReadOnlyList<float[]>? Observations { get; internal set; }
}
