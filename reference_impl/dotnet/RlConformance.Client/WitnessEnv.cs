namespace RlConformance;

/// <summary>One of the suite's envs. It never resets by itself.</summary>
/// <remarks>An observation is four numbers (env, step, episode, group), so stale data gives itself away.</remarks>
public sealed class WitnessEnv : IDisposable
{
    public const int ObservationSize = 4;

    /// <summary>A discrete action is 0, 1 or 2. A continuous one lies between -1 and 1.</summary>
    public const int ActionCount = 3;

    private readonly Stage _stage;
    private readonly Role _role;
    private readonly int _index;
    private readonly int _instance;

    internal WitnessEnv(Stage stage, Role role, int index) =>
        (_stage, _role, _index, _instance) = (stage, role, index, stage.NewInstance());

    /// <summary>Starts an episode.</summary>
    /// <returns>Its first observation.</returns>
    public float[] Reset() => Ask("env_reset", action: null).Observation;

    /// <summary>Takes a step.</summary>
    /// <exception cref="Exception">The scenario has this env throw here. Let it pass.</exception>
    public EnvStep Step(double action)
    {
        if (_role == Role.Training)
        {
            _stage.Clock.Step();
        }

        var answer = Ask("env_step", action);
        Dictionary<string, double> info = _role == Role.Evaluation
            ? new() { ["height"] = answer.Height, ["solved"] = answer.Solved ? 1 : 0 }
            : [];
        return new EnvStep(answer.Observation, answer.Reward, answer.Terminated, answer.Truncated, info);
    }

    /// <summary>Tells the suite that the framework has closed this env.</summary>
    public void Dispose() => _stage.Note(new { type = "env_close", role = _role, env = _index, instance = _instance });

    private Answer Ask(string type, double? action) =>
        _stage.Ask<Answer>(
            new { type, role = _role, env = _index, instance = _instance, action, site = _stage.Locator?.Here() },
            isUse: action is not null)
        ?? throw new HaltedException();

    private sealed record Answer(float[] Observation, double Reward, bool Terminated, bool Truncated, double Height, bool Solved);
}

/// <summary>What a step gives. An evaluation env's info holds "height", and the flag "solved" as 0 or 1.</summary>
public sealed record EnvStep(
    float[] Observation, double Reward, bool Terminated, bool Truncated, IReadOnlyDictionary<string, double> Info);

/// <summary>A transition of <see cref="Rig.Dataset"/>: the observation acted on, the action, and what it gave.</summary>
public sealed record DatasetRow(float[] Observation, int Action, EnvStep Step);

internal enum Role { Training, Evaluation }
