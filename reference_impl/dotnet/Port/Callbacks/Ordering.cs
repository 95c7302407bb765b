namespace Port;

// ordering: pass each hook on to each child, in order.
public sealed class CallbackList(IReadOnlyList<Callback> children) : Callback
{
    public override IReadOnlyList<Callback> Children => children;

    protected override void OnSetup() => Tell(child => child.Setup(Trainer, Parent));

    protected override bool OnStep() => Abort.GoOn([.. children.Select(child => child.Step())]);

    public override void OnEpisodeEnd(int env, int length, double episodeReturn) =>
        Tell(child => child.OnEpisodeEnd(env, length, episodeReturn));

    public override Terms? OnTrainStep(IReadOnlyList<Transition> batch) =>
        Loss.Merge([.. children.Select(child => child.OnTrainStep(batch))]);

    public override void OnTrainingEnd() => Abort.RunAll([.. children.Select(child => (Action)child.OnTrainingEnd)]);

    // TODO: override the other hooks of Training/Callback.cs, starting with OnTrainingStart.
    // Leave the two state hooks out: a checkpoint visits each callback itself.

    private void Tell(Action<Callback> hook)
    {
        foreach (var child in children)
        {
            hook(child);
        }
    }
}
