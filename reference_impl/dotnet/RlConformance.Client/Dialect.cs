namespace RlConformance;

/// <summary>Which of the legitimate designs a framework chose. The suite verifies each claim.</summary>
public sealed record Dialect
{
    /// <summary>What one step hook stands for.</summary>
    public StepUnit StepUnit { get; init; } = StepUnit.Vector;

    /// <summary>Whether the timestep counter includes the data at hand in the hook that delivers it.</summary>
    public CounterRule Counters { get; init; } = CounterRule.Include;

    /// <summary>Whether a run ends on the vector step that meets its budget, or on a whole rollout.</summary>
    public BudgetRule Budget { get; init; } = BudgetRule.RoundsUp;

    /// <summary>Whether a rollout is a fixed number of vector steps or of episodes, or varies in another way.</summary>
    public RolloutLength Rollouts { get; init; } = RolloutLength.Fixed;

    /// <summary>When an env whose episode has ended is reset.</summary>
    public Autoreset Autoreset { get; init; } = Autoreset.BeforeHook;

    /// <summary>Whether env i belongs to group i % groups, or each env has agents of each group.</summary>
    public GroupRule Groups { get; init; } = GroupRule.ByEnv;

    /// <summary>Whether skipped frames count as timesteps.</summary>
    public SkippedFrames FrameSkip { get; init; } = SkippedFrames.Ignored;

    /// <summary>What a restart does to a callback's count of its calls.</summary>
    public RestartCalls RestartCalls { get; init; } = RestartCalls.Kept;

    /// <summary>How a callback stops a run. A cancellation token is a <see cref="StopChannel.Flag"/>.</summary>
    /// <remarks>With a flag or an exception, a stopped run may end in an <see cref="OperationCanceledException"/>.</remarks>
    public StopChannel StopChannel { get; init; } = StopChannel.Return;

    /// <summary>The hook in which it asks: any but setup, training end, exception and the state hooks.</summary>
    public Hook StopHook { get; init; } = Hook.Step;

    /// <summary>What a hook says by returning null. See <see cref="Script.Result"/>.</summary>
    public NullResult NoneMeans { get; init; } = NullResult.GoOn;

    /// <summary>When stepping ends after a stop.</summary>
    public StopLatency StopLatency { get; init; } = StopLatency.AtOnce;

    /// <summary>The most vector steps after a stop, for <see cref="StopLatency.Bounded"/>.</summary>
    public int StopSteps { get; init; }

    /// <summary>Whether callbacks after the one that stops still hear that hook.</summary>
    public LaterSiblings LaterSiblings { get; init; } = LaterSiblings.Hear;

    /// <summary>Whether the rollout that a stop cuts short gets its rollout end.</summary>
    public CutRolloutEnd RolloutEndAfterStop { get; init; } = CutRolloutEnd.Skipped;

    /// <summary>Whether the terms that callbacks return are trained on.</summary>
    public LossEffect LossEffect { get; init; } = LossEffect.Trained;

    /// <summary>How terms with one key combine.</summary>
    public EqualKeys EqualKeys { get; init; } = EqualKeys.Last;

    /// <summary>What an evaluation reports.</summary>
    public ScoreKind Score { get; init; } = ScoreKind.EpisodeReturn;

    public Cadence EveryN { get; init; } = new();

    public Cadence Evaluation { get; init; } = new();

    public Cadence Checkpoints { get; init; } = new();

    /// <summary>What <see cref="Run.Budget"/> counts.</summary>
    public CountUnit BudgetUnit { get; init; } = CountUnit.Timesteps;

    /// <summary>What a budget that is not exact is rounded to.</summary>
    public RoundingUnit RoundsTo { get; init; } = RoundingUnit.Rollouts;

    /// <summary>What <see cref="View.Timesteps"/> counts.</summary>
    public TimestepUnit TimestepUnit { get; init; } = TimestepUnit.Timesteps;

    /// <summary>What <see cref="View.Updates"/> counts.</summary>
    public UpdateUnit UpdateUnit { get; init; } = UpdateUnit.Updates;

    /// <summary>When the updates come.</summary>
    public LearningTime Learns { get; init; } = LearningTime.AfterRollout;

    /// <summary>How far each env may run ahead of the hooks, as it does with threads, queues and prefetching.</summary>
    public int Lag { get; init; }

    /// <summary>What <see cref="Lag"/> counts.</summary>
    public LagUnit LagUnit { get; init; } = LagUnit.VectorSteps;

    /// <summary>Whether counters and cadences go on after a load, or the checkpoint holds only the model.</summary>
    public LoadedCounters LoadCounters { get; init; } = LoadedCounters.Resumed;

    /// <summary>How hooks show the reward of a truncated step.</summary>
    public TruncatedReward TruncatedReward { get; init; } = TruncatedReward.AsGiven;

    /// <summary>Whether the framework may change the object in which a callback returns loss terms.</summary>
    public TermOwnership ReturnedTerms { get; init; } = TermOwnership.Borrowed;

    /// <summary>Whether the loop waits for each hook, or queues it to another thread. That needs a <see cref="Lag"/>.</summary>
    public HookDelivery HookDelivery { get; init; } = HookDelivery.Synchronous;

    /// <summary>Whether an evaluation repeats its actions, or by design samples them or breaks ties at random.</summary>
    public EvaluationActions EvaluationActions { get; init; } = EvaluationActions.Deterministic;
}

public enum StepUnit { Vector, Transition }

public enum CounterRule
{
    Include,
    Exclude,

    /// <summary>It excludes the latest vector step in each hook, until the next one begins.</summary>
    Index,
}

public enum BudgetRule { Exact, RoundsUp, RoundsDown }

public enum RolloutLength { Fixed, Variable, Episodes }

public enum Autoreset { BeforeHook, AfterHook, NextStep }

public enum GroupRule { ByEnv, ByAgent }

public enum SkippedFrames { Counted, Ignored }

public enum RestartCalls { Kept, Zeroed }

public enum StopChannel { Return, Flag, Exception, None }

public enum NullResult { GoOn, Stop }

public enum StopLatency
{
    AtOnce,

    /// <summary>At the end of the rollout, without its updates.</summary>
    EndOfRollout,

    /// <summary>At the end of the rollout, with its updates.</summary>
    EndOfIteration,

    /// <summary>Within <see cref="Dialect.StopSteps"/> more vector steps.</summary>
    Bounded,
    EndOfEpoch,
}

public enum LaterSiblings { Hear, Skipped }

public enum CutRolloutEnd { Skipped, Fires }

public enum LossEffect { Trained, Reported }

public enum EqualKeys
{
    Last,
    First,
    Sum,

    /// <summary>Each callback is handed the terms so far, and returns them with its own.</summary>
    Chain,
    Error,
}

public enum ScoreKind { EpisodeReturn, MeanStepReward }

/// <summary>What the suite counts. An epoch is <see cref="Scenario.Epoch"/> rollouts.</summary>
public enum CountUnit
{
    Timesteps,
    VectorSteps,
    Episodes,
    Rollouts,
    Epochs,
    Updates,

    /// <summary>The updates between two env steps; offline, each <see cref="Scenario.Updates"/> of them.</summary>
    Rounds,
}

public enum RoundingUnit { Rollouts, Epochs }

public enum TimestepUnit { Timesteps, VectorSteps, Episodes, Updates, Rounds }

public enum UpdateUnit { Updates, Rounds }

public enum LearningTime
{
    AfterRollout,

    /// <summary>Also between the steps of a rollout.</summary>
    WithinRollout,

    /// <summary>On <see cref="Rig.Dataset"/>, with no env steps.</summary>
    Offline,
}

public enum LagUnit { VectorSteps, Rollouts }

public enum LoadedCounters { Resumed, Zeroed }

public enum EvaluationActions { Deterministic, Sampled }

public enum HookDelivery { Synchronous, Queued }

public enum TermOwnership
{
    Borrowed,

    /// <summary>It may be changed, since the framework's docs ask for a new one in each call.</summary>
    Taken,
}

public enum TruncatedReward
{
    AsGiven,

    /// <summary>A value estimate is added to it in the hooks that follow the step hook.</summary>
    BootstrappedAfterStep,

    /// <summary>A value estimate is added to it in each hook.</summary>
    Bootstrapped,
}
