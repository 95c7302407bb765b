using System.Text.Json;

namespace Port;

/// <summary>A training loop that calls its callback as PPO does in Stable-Baselines3.</summary>
public sealed class OnPolicyAlgorithm(VecEnv env, int nSteps, int nEpochs, int seed)
{
    private const double Gamma = 0.99;

    private float[][]? _lastObservations;

    public VecEnv Env => env;

    public Policy Policy { get; } = new(seed);

    public Logger Logger { get; } = new();

    public long NumTimesteps { get; private set; }

    /// <summary>Falls from 1 to 0 over a run. It changes once for each rollout, as the updates begin.</summary>
    public double ProgressRemaining { get; private set; } = 1;

    /// <summary>Trains for this many more timesteps, rounded up to a whole rollout.</summary>
    public void Learn(long totalTimesteps, BaseCallback callback, bool resetNumTimesteps = true)
    {
        if (resetNumTimesteps)
        {
            (NumTimesteps, _lastObservations) = (0, null);
        }

        var end = NumTimesteps + totalTimesteps;
        _lastObservations ??= env.Reset();
        callback.InitCallback(this);
        // As in the original, "iteration" is never brought up to date, and an exception skips OnTrainingEnd.
        callback.OnTrainingStart(new Locals { ["total_timesteps"] = end, ["iteration"] = 0 });
        while (NumTimesteps < end && CollectRollout(callback) is { } buffer)
        {
            ProgressRemaining = 1 - ((double)NumTimesteps / end);
            for (var epoch = 0; epoch < nEpochs; epoch++)
            {
                Policy.Update(buffer);
            }
        }

        callback.OnTrainingEnd();
    }

    public void Save(string path) =>
        File.WriteAllText(path, JsonSerializer.Serialize(new Saved(Policy.Weight, NumTimesteps, ProgressRemaining)));

    public void Load(string path) =>
        (Policy.Weight, NumTimesteps, ProgressRemaining) =
            JsonSerializer.Deserialize<Saved>(File.ReadAllText(path)) ?? throw new InvalidDataException($"{path} holds no model.");

    /// <summary>The rollout's samples, or null if a callback stopped the run.</summary>
    private List<Sample>? CollectRollout(BaseCallback callback)
    {
        List<Sample> buffer = [];
        callback.OnRolloutStart();
        for (var collected = 0; collected < nSteps; collected++)
        {
            var observations = _lastObservations!;
            var actions = Policy.Predict(observations, env.ActionCount);
            var step = env.Step(actions);
            NumTimesteps += env.NumEnvs;
            callback.UpdateLocals(new Locals
            {
                ["actions"] = actions,
                ["new_obs"] = step.Observations,
                ["rewards"] = step.Rewards,
                ["dones"] = step.Dones,
                ["infos"] = step.Infos,
                ["n_steps"] = collected,
                ["rollout_buffer"] = buffer,
            });
            if (!callback.OnStep())
            {
                return null; // As in the original, this leaves the last observations one step behind.
            }

            Bootstrap(step);
            buffer.AddRange(observations.Select((observation, i) => new Sample(observation, actions[i], step.Rewards[i])));
            _lastObservations = step.Observations;
        }

        callback.UpdateLocals(new Locals { ["n_steps"] = nSteps });
        callback.OnRolloutEnd();
        return buffer;
    }

    /// <summary>Adds what a truncated episode would still have earned. It does so in place, so later hooks see the sum.</summary>
    private void Bootstrap(VecStep step)
    {
        for (var i = 0; i < env.NumEnvs; i++)
        {
            if (step.Infos[i] is { TimeLimitTruncated: true, TerminalObservation: { } last })
            {
                step.Rewards[i] += Gamma * Policy.PredictValue(last);
            }
        }
    }

    private sealed record Saved(double Weight, long NumTimesteps, double ProgressRemaining);
}
