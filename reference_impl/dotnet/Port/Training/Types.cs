namespace Port;

/// <summary>An env with discrete actions. It never resets by itself.</summary>
public interface IEnvironment
{
    int ActionCount { get; }

    float[] Reset();

    (float[] Observation, double Reward, bool Terminated, bool Truncated) Step(int action);
}

/// <summary>One step of one env. At an episode's end, Next is that episode's last observation.</summary>
public sealed record Transition(float[] Observation, int Action, double Reward, float[] Next, bool Terminated, bool Truncated)
{
    public bool Done => Terminated || Truncated;
}

/// <summary>A term of the loss, and its derivative by the learner's one weight.</summary>
public sealed record LossTerm(double Value, double Gradient);

/// <summary>Loss terms by name.</summary>
public sealed class Terms : Dictionary<string, LossTerm>
{
    public Terms()
    {
    }

    public Terms(IDictionary<string, LossTerm> terms)
        : base(terms)
    {
    }
}
