namespace Port;

// loss: terms that callbacks add to an update. Never change a Terms that you were given.
public static class Loss
{
    // TODO: one Terms from the callbacks' results. Skip null; of equal keys the later wins.
    public static Terms? Merge(IReadOnlyList<Terms?> results) => null;

    // TODO: the algorithm's terms and the callbacks'. An equal key must not replace the algorithm's.
    public static Terms Join(Terms own, Terms? added) => own;

    // TODO: each term's mean over the steps that have it.
    public static Dictionary<string, double> Summarize(IReadOnlyList<Terms> steps) => [];
}
