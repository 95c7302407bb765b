using System.Collections.ObjectModel;
using System.Text.Json.Serialization;

namespace RlReference;

/// <summary>An env with a vector of observations and discrete actions. It never resets by itself.</summary>
public interface IEnvironment
{
    int ObservationSize { get; }

    int ActionCount { get; }

    /// <summary>Starts an episode, and returns its first observation.</summary>
    float[] Reset();

    StepResult Step(int action);
}

/// <summary>What a step gives. An episode is truncated when a limit ends it, and not the task.</summary>
public sealed record StepResult(float[] Observation, double Reward, bool Terminated, bool Truncated)
{
    public IReadOnlyDictionary<string, double> Info { get; init; } = ReadOnlyDictionary<string, double>.Empty;

    public bool Done => Terminated || Truncated;

    /// <summary>An env may reuse its buffers, so whatever is kept is copied.</summary>
    internal StepResult Copy() => this with { Observation = [.. Observation], Info = Info.ToDictionary() };
}

/// <summary>One step of one training env. At an episode's end, the next observation is that episode's last.</summary>
public sealed record Transition(
    int Env, float[] Observation, int Action, double Reward, float[] NextObservation, bool Terminated, bool Truncated)
{
    [JsonIgnore]
    public bool Done => Terminated || Truncated;
}

/// <summary>A training episode that has ended.</summary>
public sealed record EpisodeSummary(int Env, double Return, int Length);
