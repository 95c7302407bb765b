namespace Port;

// state: checkpoints of the weight, the counters, and each callback's Calls and OnStateSave.
public sealed class Checkpointer(string path, long period) : Trigger(period)
{
    protected override bool OnStep()
    {
        if (IsDue())
        {
            Trainer.Defer(() => Trainer.Save(path));
        }

        return true;
    }
}

public sealed partial class Trainer
{
    public void Save(string path)
    {
        // TODO: a save that fails must leave the last checkpoint whole.
    }

    public void Load(string path)
    {
        // TODO: restore the trainer, and keep the callbacks' states for the next run.
    }

    private void RestoreCallbacks()
    {
        // TODO: after a Load, hand each callback its state. This is called right after setup.
    }
}
