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

    /// <summary>Whether a rollout is a fixed number of vector steps, or varies, as whole episodes do.</summary>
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
    public StopChannel StopChannel { get; init; } = StopChannel.Return;

    /// <summary>The hook in which it asks: step, episode end, rollout end or train end.</summary>
    public Hook StopHook { get; init; } = Hook.Step;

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
}

/// <summary>When something with a period of N fires.</summary>
public sealed record Cadence
{
    /// <summary>What N counts.</summary>
    public PeriodUnit Unit { get; init; } = PeriodUnit.Timesteps;

    public PeriodRule Rule { get; init; } = PeriodRule.Crossing;

    /// <summary>After what the rule is tried.</summary>
    public PeriodCheck Checked { get; init; } = PeriodCheck.Step;

    public FirstFiring First { get; init; } = FirstFiring.AfterPeriod;

    /// <summary>Whether it also fires when a run ends, unless it just has.</summary>
    public bool AtEnd { get; init; }
}

public enum StepUnit { Vector, Transition }

public enum CounterRule { Include, Exclude }

public enum BudgetRule { Exact, RoundsUp, RoundsDown }

public enum RolloutLength { Fixed, Variable }

public enum Autoreset { BeforeHook, AfterHook, NextStep }

public enum GroupRule { ByEnv, ByAgent }

public enum SkippedFrames { Counted, Ignored }

public enum RestartCalls { Kept, Zeroed }

public enum StopChannel { Return, Flag, Exception, None }

public enum StopLatency
{
    AtOnce,

    /// <summary>At the end of the rollout, without its updates.</summary>
    EndOfRollout,

    /// <summary>At the end of the rollout, with its updates.</summary>
    EndOfIteration,

    /// <summary>Within <see cref="Dialect.StopSteps"/> more vector steps.</summary>
    Bounded,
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

public enum PeriodUnit { Calls, Timesteps, Batches }

public enum PeriodRule
{
    /// <summary>The count is a multiple of N.</summary>
    Modulo,

    /// <summary>The count has reached or passed a multiple of N.</summary>
    Crossing,

    /// <summary>The count has grown by at least N since the last firing.</summary>
    SinceLast,

    /// <summary>The count has grown by more than N since the last firing.</summary>
    BeyondLast,
}

public enum PeriodCheck { Step, Iteration }

public enum FirstFiring
{
    AfterPeriod,

    /// <summary>Also at the first chance.</summary>
    AlsoAtOnce,

    /// <summary>At the first chance, and every N from there.</summary>
    FromZero,
}
