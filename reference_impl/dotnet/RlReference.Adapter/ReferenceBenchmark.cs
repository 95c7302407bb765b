using RlConformance;

namespace RlReference.Conformance;

/// <summary>Times the calls that <see cref="Trainer"/> makes for its callbacks.</summary>
internal sealed class ReferenceBenchmark : Benchmark<Callback>
{
    public override Callback NewCallback() => new Stepping();

    public override Callback NewIdleCallback() => new Idle();

    public override Callback WrapList(IReadOnlyList<Callback> children) => new CallbackList(children);

    public override Action Step(IReadOnlyList<Callback> callbacks) => new OpenTrainer(WrapList(callbacks)).StepPath;

    public override Action Loss(IReadOnlyList<string> names)
    {
        var penalties = new CallbackList(names.Select(name => new Penalty(name)));
        return () => penalties.OnTrainStep("agent", []);
    }

    public override Action Training(IReadOnlyList<Callback> callbacks, int steps, int updates)
    {
        var trainer = new Trainer([new CartPole()], new() { RolloutLength = steps, Updates = updates });
        var list = WrapList(callbacks);
        return () => trainer.Learn(steps, list);
    }

    private sealed class Stepping : Callback
    {
        protected override Vote OnStep() => Vote.Continue;
    }

    private sealed class Idle : Callback;

    private sealed class Penalty(string name) : Callback
    {
        private readonly Dictionary<string, LossTerm> _terms = new() { [name] = new(0) };

        public override IReadOnlyDictionary<string, LossTerm> OnTrainStep(string group, IReadOnlyList<Transition> minibatch) =>
            _terms;
    }

    /// <summary>Reaches the protected methods that each step calls.</summary>
    private sealed class OpenTrainer : Trainer
    {
        private readonly Transition[] _step = [new(0, new float[4], 0, 1, new float[4], false, false)];

        public OpenTrainer(Callback callback)
            : base([new CartPole()]) => Learn(0, callback);

        public void StepPath()
        {
            Count(_step);
            Show(_step);
            Callback.Step();
        }
    }
}
