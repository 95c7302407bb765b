namespace Port;

// abort: how a run ends early.
public static class Abort
{
    // TODO: go on only if nobody has asked to stop. Each callback must still hear the step.
    public static bool GoOn(IReadOnlyList<bool> answers) => true;

    // TODO: call end even if run throws, and let that exception reach the caller unchanged.
    public static void Enclose(Action run, Action end)
    {
        run();
        end();
    }
}
