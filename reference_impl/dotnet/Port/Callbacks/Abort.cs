namespace Port;

// abort: how a run ends early.
public static class Abort
{
    // TODO: go on only if nobody has asked to stop. Each callback must still hear the step.
    public static bool GoOn(IReadOnlyList<bool> answers) => true;

    // TODO: run each action even if an earlier one throws. The first exception must reach the caller unchanged.
    public static void RunAll(List<Action> actions) => actions.ForEach(action => action());
}
