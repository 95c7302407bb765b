namespace RlReference;

/// <summary>How an <see cref="Evaluator"/> evaluates, and what it does with the result.</summary>
public sealed record EvaluatorOptions
{
    /// <summary>Episodes for each group, unless <see cref="Frames"/> is set.</summary>
    public int Episodes { get; init; } = 5;

    /// <summary>Steps for each group, in as many episodes as that takes.</summary>
    public int? Frames { get; init; }

    /// <summary>Frames that the env advances in one step. The mean reward is divided by it.</summary>
    public int FrameSkip { get; init; } = 1;

    /// <summary>Entries of the env's info to report.</summary>
    public IReadOnlyList<InfoMetric> Metrics { get; init; } = [];

    /// <summary>Has its output written once after each evaluation.</summary>
    public IRecording? Recording { get; init; }

    /// <summary>Passed to <see cref="IRecording.Dump"/>.</summary>
    public string? Suffix { get; init; }

    /// <summary>Fired when the mean return beats all earlier ones.</summary>
    public Callback? OnNewBest { get; init; }

    /// <summary>Fired after each evaluation.</summary>
    public Callback? AfterEvaluation { get; init; }
}

/// <summary>An entry of the env's info, reported as its mean over all steps.</summary>
/// <param name="Key">Its key in the info.</param>
/// <param name="Name">What to report it as, if not its key.</param>
/// <param name="IsFlag">Report 1 if any step had it set, as for success, and otherwise 0.</param>
public sealed record InfoMetric(string Key, string? Name = null, bool IsFlag = false);

/// <summary>Something that gathers output while the evaluation env runs, such as a video writer.</summary>
public interface IRecording
{
    void Dump(string? suffix);
}

/// <summary>The outcome of one evaluation.</summary>
/// <param name="Timesteps">The trainer's timesteps when it ran.</param>
/// <param name="Episodes">Each group's episodes, each as its steps. A limit on frames may cut the last one short.</param>
/// <param name="Metrics">The mean return, the mean reward, and each <see cref="InfoMetric"/>.</param>
public sealed record Evaluation(
    long Timesteps,
    IReadOnlyDictionary<string, IReadOnlyList<IReadOnlyList<StepResult>>> Episodes,
    IReadOnlyDictionary<string, double> Metrics)
{
    public const string MeanReturnKey = "mean_return";
    public const string MeanRewardKey = "mean_reward";

    /// <summary>The mean over the groups of their mean return. The best evaluation is judged by it.</summary>
    public double MeanReturn => Metrics[MeanReturnKey];
}
