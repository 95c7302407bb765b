namespace Port;

// triggers: callbacks that fire their children's Step when they are due.
public abstract class Trigger(long period, params Callback?[] children) : Callback
{
    public long Period => period;

    public override IReadOnlyList<Callback> Children { get; } = [.. children.OfType<Callback>()];

    // TODO: true if this step took the timesteps to, or past, a multiple of the period.
    protected bool IsDue() => false;

    // TODO: pass setup (with this trigger as the parent), training start and training end on to the children.
}

public sealed class EveryN(long period, Callback child) : Trigger(period, child)
{
    // TODO: in OnStep, fire the child if due, and pass on its answer.
}

public sealed partial class Evaluator
{
    /// <summary>The highest score so far.</summary>
    public double? Best { get; private set; }

    // TODO: fire OnBest if the score beats Best, and then After, whatever OnBest answers. Pass on a stop.
    private bool FireChildren(double score) => true;
}
