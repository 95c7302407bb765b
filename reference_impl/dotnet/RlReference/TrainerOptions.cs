namespace RlReference;

/// <summary>The settings of a <see cref="Trainer"/> and its learners.</summary>
public sealed record TrainerOptions
{
    /// <summary>Env i belongs to group i % count. Each group has its own policy, memory and optimizer.</summary>
    public IReadOnlyList<string> Groups { get; init; } = ["agent"];

    /// <summary>Vector steps between rounds of updates.</summary>
    public int RolloutLength { get; init; } = 4;

    /// <summary>Updates of each group after each rollout.</summary>
    public int Updates { get; init; } = 4;

    /// <summary>No update is made until the timesteps are past this.</summary>
    public long Warmup { get; init; }

    public int MinibatchSize { get; init; } = 32;

    /// <summary>The most transitions in one group's replay memory.</summary>
    public int MemorySize { get; init; } = 10_000;

    public double LearningRate { get; init; } = 0.05;

    public double Discount { get; init; } = 0.99;

    /// <summary>The chance of a random action in training.</summary>
    public double Exploration { get; init; } = 0.1;

    /// <summary>For all of the trainer's randomness.</summary>
    public int Seed { get; init; }

    public ITrainingLogger Logger { get; init; } = new TextLogger(TextWriter.Null);

    internal void Validate(IReadOnlyList<IEnvironment> envs)
    {
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(RolloutLength);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(Updates);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(MinibatchSize);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(MemorySize);
        ArgumentOutOfRangeException.ThrowIfNegative(Warmup);
        Require(LearningRate >= 0 && double.IsFinite(LearningRate), "LearningRate must be finite, and not negative.");
        Require(Discount is >= 0 and <= 1 && Exploration is >= 0 and <= 1, "Discount and Exploration must lie between 0 and 1.");
        Require(Groups.Count > 0 && Groups.Distinct().Count() == Groups.Count, "Groups must hold one name or more, each once.");
        Require(envs.Count >= Groups.Count, "Each group needs an env.");
        Require(envs.Distinct(ReferenceEqualityComparer.Instance).Count() == envs.Count,
            "One env is listed twice. Make a second instance.");
        Require(envs.DistinctBy(env => (env.ObservationSize, env.ActionCount)).Count() == 1,
            "All envs must have the same observations and actions.");
    }

    private static void Require(bool holds, string message)
    {
        if (!holds)
        {
            throw new ArgumentException(message);
        }
    }
}
