namespace RlReference.Conformance;

/// <summary>A pole on a cart that is pushed left or right, with the constants and limits of CartPole-v1.</summary>
internal sealed class CartPole : IEnvironment
{
    private const double Gravity = 9.8, Push = 10, Tick = 0.02;
    private const double PoleMass = 0.1, Mass = 1.1, HalfPole = 0.5;
    private const double MaxPosition = 2.4, MaxAngle = 12 * Math.PI / 180;
    private const int MaxSteps = 500;

    private readonly Random _random = new(0);
    private double _position, _speed, _angle, _spin;
    private int _steps;

    public int ObservationSize => 4;

    public int ActionCount => 2;

    public float[] Reset()
    {
        (_position, _speed, _angle, _spin, _steps) = (Small(), Small(), Small(), Small(), 0);
        return Observe();
    }

    public StepResult Step(int action)
    {
        var (sin, cos) = Math.SinCos(_angle);
        var drive = ((action == 1 ? Push : -Push) + (PoleMass * HalfPole * _spin * _spin * sin)) / Mass;
        var turning = ((Gravity * sin) - (cos * drive)) / (HalfPole * ((4.0 / 3) - (PoleMass * cos * cos / Mass)));
        var speeding = drive - (PoleMass * HalfPole * turning * cos / Mass);
        (_position, _speed) = (_position + (Tick * _speed), _speed + (Tick * speeding));
        (_angle, _spin) = (_angle + (Tick * _spin), _spin + (Tick * turning));
        var fallen = Math.Abs(_position) > MaxPosition || Math.Abs(_angle) > MaxAngle;
        return new(Observe(), Reward: 1, Terminated: fallen, Truncated: ++_steps >= MaxSteps);
    }

    private double Small() => (_random.NextDouble() - 0.5) / 10;

    private float[] Observe() => [(float)_position, (float)_speed, (float)_angle, (float)_spin];
}
