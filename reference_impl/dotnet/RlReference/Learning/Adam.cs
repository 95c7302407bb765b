namespace RlReference;

/// <summary>Adam's step count and its running means of the gradient and of its square.</summary>
public sealed record AdamState(long Steps, IReadOnlyList<double> Mean, IReadOnlyList<double> MeanSquare);

/// <summary>The Adam optimizer.</summary>
public sealed class Adam
{
    private const double MeanDecay = 0.9;
    private const double SquareDecay = 0.999;
    private const double Epsilon = 1e-8;

    private readonly double[] _weights;
    private readonly double _learningRate;
    private double[] _mean;
    private double[] _meanSquare;
    private long _steps;

    internal Adam(double[] weights, double learningRate) =>
        (_weights, _learningRate, _mean, _meanSquare) =
            (weights, learningRate, new double[weights.Length], new double[weights.Length]);

    /// <summary>Raised with the gradient, just before the weights change.</summary>
    public event Action<IReadOnlyList<double>>? Stepping;

    public AdamState Capture() => new(_steps, [.. _mean], [.. _meanSquare]);

    internal void Restore(AdamState state) =>
        (_steps, _mean, _meanSquare) = (state.Steps, [.. state.Mean], [.. state.MeanSquare]);

    internal void Step(double[] gradient)
    {
        Stepping?.Invoke(gradient);
        _steps++;
        var (meanShare, squareShare) = (1 - Math.Pow(MeanDecay, _steps), 1 - Math.Pow(SquareDecay, _steps));
        for (var i = 0; i < _weights.Length; i++)
        {
            _mean[i] += (1 - MeanDecay) * (gradient[i] - _mean[i]);
            _meanSquare[i] += (1 - SquareDecay) * (gradient[i] * gradient[i] - _meanSquare[i]);
            _weights[i] -= _learningRate * (_mean[i] / meanShare) / (Math.Sqrt(_meanSquare[i] / squareShare) + Epsilon);
        }
    }
}
