namespace RlConformance;

/// <summary>One variant of a framework. Derive from <see cref="Adapter{TTrainer, TCallback}"/>.</summary>
public abstract class Adapter
{
    private protected Adapter()
    {
    }

    public abstract Profile Profile { get; }

    internal abstract void Play(Stage stage);

    internal abstract Measured Measure(Measure request);
}

/// <summary>Translates between the suite and one variant of a framework.</summary>
/// <remarks>
/// It never counts, orders, merges or stops on the framework's behalf. Write the abstract members, and each
/// virtual one whose feature the profile declares. A trainer that is <see cref="IDisposable"/> is disposed
/// after its last run.
/// </remarks>
/// <typeparam name="TTrainer">Whatever <see cref="Build"/> makes and <see cref="Train"/> runs.</typeparam>
/// <typeparam name="TCallback">The framework's type of callback.</typeparam>
public abstract class Adapter<TTrainer, TCallback> : Adapter
    where TTrainer : class
    where TCallback : class
{
    private Timing<TCallback>? _timing;

    /// <summary>A native callback that calls <see cref="Probe.Hear"/> from each of its hooks.</summary>
    public abstract TCallback Wrap(Probe probe);

    /// <summary>A tiny trainer on the rig's envs, with the settings in <see cref="Rig.Scenario"/>.</summary>
    public abstract TTrainer Build(Rig rig, IReadOnlyList<TCallback> callbacks);

    /// <summary>Calls the framework's entry point once, for the run's budget and in its mode.</summary>
    /// <remarks>With <see cref="Feature.RunCallbacks"/>, the callbacks differ from run to run.</remarks>
    public abstract void Train(TTrainer trainer, IReadOnlyList<TCallback> callbacks, Run run);

    /// <summary>The framework's list of these callbacks. For <see cref="Feature.Lists"/>.</summary>
    public virtual TCallback WrapList(IReadOnlyList<TCallback> children) => throw Unwritten(nameof(WrapList));

    /// <summary>The framework's periodic trigger. For <see cref="Feature.EveryN"/>.</summary>
    public virtual TCallback EveryN(Rig rig, EveryNNode node, TCallback child) => throw Unwritten(nameof(EveryN));

    /// <summary>The framework's evaluation callback. For <see cref="Feature.Evaluation"/>.</summary>
    /// <returns>Null where it is a setting: <see cref="Build"/> then reads <see cref="Scenario.Evaluation"/>.</returns>
    public virtual TCallback? Evaluation(Rig rig, EvaluationNode node, TCallback? onBest, TCallback? after) =>
        throw Unwritten(nameof(Evaluation));

    /// <summary>
    /// The framework's checkpoint callback, writing in <see cref="Rig.Folder"/>. For
    /// <see cref="Feature.Checkpoints"/>.
    /// </summary>
    /// <returns>Null where it is a setting: <see cref="Build"/> then reads <see cref="Scenario.Checkpoint"/>.</returns>
    public virtual TCallback? Checkpoint(Rig rig, CheckpointNode node) => throw Unwritten(nameof(Checkpoint));

    /// <summary>The framework's own callback that stops by this rule. For each of the stopper features.</summary>
    /// <returns>Null where it is a setting: <see cref="Build"/> then reads <see cref="Scenario.Stopper"/>.</returns>
    public virtual TCallback? Stopper(Rig rig, StopperNode node) => throw Unwritten(nameof(Stopper));

    /// <summary>A new trainer, on new envs, restored from the checkpoint. For <see cref="Feature.Load"/>.</summary>
    public virtual TTrainer Load(Rig rig, IReadOnlyList<TCallback> callbacks, string path) => throw Unwritten(nameof(Load));

    /// <summary>What <c>--rl-bench</c> times. With null, this variant's benchmarks are unsupported.</summary>
    public virtual Benchmark<TCallback>? NewBenchmark() => null;

    internal sealed override void Play(Stage stage) => new Player<TTrainer, TCallback>(this, stage).Play();

    internal sealed override Measured Measure(Measure request)
    {
        _timing ??= NewBenchmark() is { } benchmark ? new(benchmark) : null;
        return _timing?.Measure(request) ?? new();
    }

    private AdapterException Unwritten(string method) => new(
        $"The adapter {GetType().Name} does not override {method}, which its profile calls for.",
        "write the method, or take its feature out of the profile.");
}
