namespace RlReference;

/// <summary>Takes the action of the highest value, where each value is linear in the observation.</summary>
public sealed class LinearPolicy
{
    private const double InitialScale = 0.01;

    private readonly SplitMix _random;
    private readonly double _exploration;

    internal LinearPolicy(int observationSize, int actionCount, double exploration, SplitMix random)
    {
        (ObservationSize, ActionCount, _exploration, _random) = (observationSize, actionCount, exploration, random);
        Parameters =
            [.. Enumerable.Range(0, observationSize * actionCount).Select(_ => InitialScale * (random.NextDouble() - 0.5))];
    }

    public int ObservationSize { get; }

    public int ActionCount { get; }

    /// <summary>Each action's weights in turn, one for each element of the observation.</summary>
    public IReadOnlyList<double> Weights => Parameters;

    /// <summary>In training mode it explores. Otherwise it draws no random number.</summary>
    public bool IsTraining { get; set; } = true;

    internal double[] Parameters { get; }

    public int Act(float[] observation) =>
        IsTraining && _random.NextDouble() < _exploration ? _random.Next(ActionCount) : BestAction(observation);

    public int BestAction(float[] observation) => Enumerable.Range(0, ActionCount).MaxBy(action => Value(observation, action));

    /// <summary>The return that is expected from this action.</summary>
    public double Value(float[] observation, int action)
    {
        ArgumentOutOfRangeException.ThrowIfNotEqual(observation.Length, ObservationSize);
        var value = 0.0;
        for (var i = 0; i < ObservationSize; i++)
        {
            value += Parameters[action * ObservationSize + i] * observation[i];
        }

        return value;
    }
}
