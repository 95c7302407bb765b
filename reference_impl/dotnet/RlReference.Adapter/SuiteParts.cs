using RlConformance;

namespace RlReference.Conformance;

/// <summary>One of the suite's envs, in the library's form.</summary>
internal sealed class SuiteEnv(WitnessEnv env) : IEnvironment
{
    public int ObservationSize => WitnessEnv.ObservationSize;

    public int ActionCount => WitnessEnv.ActionCount;

    public float[] Reset() => env.Reset();

    public StepResult Step(int action)
    {
        var step = env.Step(action);
        return new StepResult(step.Observation, step.Reward, step.Terminated, step.Truncated) { Info = step.Info };
    }
}

/// <summary>Passes on to the suite what the library logs and records.</summary>
internal sealed class SuiteSink(Rig rig) : ITrainingLogger, IRecording
{
    public void Record(long timesteps, IReadOnlyDictionary<string, double> values) => rig.NoteReport(
        values.ToDictionary(entry => entry.Key == Evaluation.MeanRewardKey ? "score" : entry.Key, entry => entry.Value),
        timesteps);

    public void Warn(string message) => Console.Error.WriteLine(message);

    public void Dump(string? suffix) => rig.NoteDump(suffix);
}
