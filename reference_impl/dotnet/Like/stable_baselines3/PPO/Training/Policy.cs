namespace Port;

/// <summary>An entry of the rollout buffer: the observation acted on, the action, and its reward.</summary>
public sealed record Sample(float[] Observation, int Action, double Reward);

/// <summary>A placeholder for your networks: it acts at random, and its one weight learns the mean reward.</summary>
public sealed class Policy(int seed)
{
    private const double LearningRate = 0.1;

    private readonly Random _random = new(seed);

    public double Weight { get; set; }

    public int[] Predict(float[][] observations, int actionCount, bool deterministic = false) =>
        [.. observations.Select(_ => deterministic ? 0 : _random.Next(actionCount))];

    public double PredictValue(float[] observation) => Weight;

    public void Update(IReadOnlyList<Sample> batch) => Weight += LearningRate * (batch.Average(sample => sample.Reward) - Weight);
}
