namespace Port;

// ordering: pass each hook on to each child, in order. Setup shows how.
// In OnStep, call each child's Step and hand the answers to Abort.GoOn.
// In OnTrainStep, hand the children's terms to Loss.Merge. Leave the state hooks out.
public sealed class CallbackList(IReadOnlyList<Callback> children) : Callback
{
    public override IReadOnlyList<Callback> Children => children;

    protected override void OnSetup()
    {
        foreach (var child in children)
        {
            child.Setup(Trainer, Parent);
        }
    }

    // TODO: override the other hooks of Training/Callback.cs, starting with OnTrainingStart.
}
