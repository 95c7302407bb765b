using System.Text.Json.Serialization;

namespace RlConformance;

/// <summary>The settings to build a trainer with.</summary>
public sealed record Scenario
{
    private static readonly string[] Names = ["red", "blue", "green"];

    /// <summary>The number of training envs.</summary>
    public int Envs { get; init; } = 1;

    /// <summary>Vector steps in one rollout.</summary>
    public int Rollout { get; init; } = 2;

    /// <summary>Updates of each group after each rollout.</summary>
    public int Updates { get; init; } = 1;

    public int Groups { get; init; } = 1;

    /// <summary>Timesteps before learning starts.</summary>
    public int Warmup { get; init; }

    public int FrameSkip { get; init; } = 1;

    /// <summary>Whether to switch on the algorithm's less usual options.</summary>
    public bool Options { get; init; }

    /// <summary>For all of the trainer's randomness.</summary>
    public int Seed { get; init; }

    /// <summary>What to call the groups.</summary>
    public IReadOnlyList<string> GroupNames => Names[..Groups];

    [JsonInclude]
    internal IReadOnlyList<Node> Callbacks { get; init; } = [];

    [JsonInclude]
    internal IReadOnlyList<Run> Runs { get; init; } = [new()];
}

/// <summary>One call of the framework's training entry point.</summary>
/// <param name="Budget">Timesteps to take in this run, on top of any taken before.</param>
/// <param name="Mode">How it follows the run before.</param>
public sealed record Run(int Budget = 4, RunMode Mode = RunMode.Fresh);

public enum RunMode
{
    /// <summary>The first run.</summary>
    Fresh,

    /// <summary>The same trainer and callbacks count on.</summary>
    Continue,

    /// <summary>The same trainer and callbacks count from 0.</summary>
    Restart,

    /// <summary>A new trainer and new callbacks count on from the newest checkpoint.</summary>
    Load,
}

/// <summary>A callback in the scenario's tree.</summary>
[JsonConverter(typeof(NodeConverter))]
public abstract record Node;

/// <summary>The framework's periodic trigger, which fires its child's step hook.</summary>
public sealed record EveryNNode : Node
{
    /// <summary>In the unit of the dialect's cadence.</summary>
    public int Period { get; init; } = 1;

    [JsonInclude]
    internal string Name { get; init; } = "";

    [JsonInclude]
    internal Node Child { get; init; } = new ListNode();
}

/// <summary>The framework's periodic evaluation.</summary>
public sealed record EvaluationNode : Node
{
    /// <summary>In the unit of the dialect's cadence.</summary>
    public int Period { get; init; } = 1;

    /// <summary>How many episodes or frames to run for each group.</summary>
    public int Amount { get; init; } = 1;

    public EvaluationUnit Unit { get; init; } = EvaluationUnit.Episodes;

    /// <summary>What the score is divided by.</summary>
    public int FrameSkip { get; init; } = 1;

    /// <summary>What to report besides the score.</summary>
    public IReadOnlyList<LogKey> LogKeys { get; init; } = [];

    /// <summary>If set, dump a recording with this suffix.</summary>
    public string? Suffix { get; init; }

    [JsonInclude]
    internal string Name { get; init; } = "E";

    [JsonInclude]
    internal Node? OnBest { get; init; }

    [JsonInclude]
    internal Node? After { get; init; }
}

public enum EvaluationUnit { Episodes, Frames }

/// <summary>An entry of <see cref="EnvStep.Info"/> to report, under <paramref name="OutKey"/> if there is one.</summary>
public sealed record LogKey(string Key, string? OutKey = null);

/// <summary>The framework's periodic checkpoint. Keep only the newest, where that can be chosen.</summary>
/// <param name="Period">In the unit of the dialect's cadence.</param>
public sealed record CheckpointNode(int Period = 1) : Node;

internal sealed record ProbeNode(string Name, bool ReusesTerms = false) : Node;

internal sealed record ListNode : Node
{
    public IReadOnlyList<Node> Children { get; init; } = [];
}
