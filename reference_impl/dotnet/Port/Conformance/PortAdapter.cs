using RlConformance;

namespace Port;

/// <summary>Tells the suite what the library offers, and builds its parts. It only translates.</summary>
internal sealed class PortAdapter : Adapter<Trainer, Callback>
{
    private static readonly Value[] Always = [Value.Timesteps, Value.Calls, Value.Updates, Value.Parent, Value.HasTrainer];

    private static readonly Value[] InRun = [.. Always, Value.StartValues];

    private static readonly Value[] AfterStep =
    [
        .. InRun, Value.Iteration, Value.RolloutSteps, Value.Observations, Value.Actions, Value.Rewards,
        Value.Dones, Value.Truncations, Value.FinalObservations,
    ];

    private Trainer? _trainer;

    // Take out what your library will not have: its contracts are then skipped as unsupported.
    // Where you choose another design, say so in the dialect.
    public override Profile Profile { get; } = new("Trainer")
    {
        Hooks = new()
        {
            [Hook.Setup] = Always,
            [Hook.TrainingStart] = InRun,
            [Hook.RolloutStart] = InRun,
            [Hook.EpisodeStart] = [.. InRun, Value.Env],
            [Hook.Step] = AfterStep,
            [Hook.EpisodeEnd] = [.. InRun, Value.Env, Value.EpisodeLength, Value.EpisodeReturn],
            [Hook.RolloutEnd] = [.. AfterStep, Value.Batch],
            [Hook.TrainStep] = [.. InRun, Value.Batch],
            [Hook.TrainEnd] = [.. InRun, Value.StepLosses, Value.Summary],
            [Hook.EvaluationEnd] = [.. InRun, Value.Rollouts],
            [Hook.StateSave] = InRun,
            [Hook.StateLoad] = [.. Always, Value.State],
            [Hook.TrainingEnd] = InRun,
        },
        Features =
        [
            Feature.Lists, Feature.Continue, Feature.Restart, Feature.Seeded, Feature.Weights, Feature.Updates,
            Feature.Gradients, Feature.LossTerms, Feature.EveryN, Feature.Evaluation, Feature.AfterEvaluation,
            Feature.OnBest, Feature.Score, Feature.PolicyMode, Feature.Checkpoints, Feature.Load,
        ],
        Dialect = new() { Autoreset = Autoreset.AfterHook },
        OwnTerms = [Learner.LossKey],
    };

    public override Callback Wrap(Probe probe) => new ProbeCallback(probe, () => _trainer);

    public override Callback WrapList(IReadOnlyList<Callback> children) => new CallbackList(children);

    public override Callback EveryN(Rig rig, EveryNNode node, Callback child) => new EveryN(node.Period, child);

    public override Callback Evaluation(Rig rig, EvaluationNode node, Callback? onBest, Callback? after) =>
        new Evaluator(new SuiteEnv(rig.EvaluationEnv()), node.Period, node.Amount, onBest, after);

    public override Callback Checkpoint(Rig rig, CheckpointNode node)
    {
        var path = Path.Combine(rig.Folder, "checkpoint.json");
        rig.WatchCheckpoints(() => File.Exists(path) ? [path] : []);
        return new Checkpointer(path, node.Period);
    }

    public override Trainer Build(Rig rig, IReadOnlyList<Callback> callbacks)
    {
        var scenario = rig.Scenario;
        IEnvironment[] envs = [.. rig.Envs().Select(env => new SuiteEnv(env))];
        var trainer = new Trainer(envs, scenario.Rollout, scenario.Updates, scenario.Seed)
        {
            LogScore = (score, timesteps) => rig.NoteReport(new Dictionary<string, double> { ["score"] = score }, timesteps),
        };
        rig.WatchWeights(() => [trainer.Learner.Weight]);
        rig.WatchMode(() => trainer.Learner.IsTraining);
        trainer.Learner.Updating += gradient => rig.NoteUpdate(gradient: gradient);
        return _trainer = trainer;
    }

    public override Trainer Load(Rig rig, IReadOnlyList<Callback> callbacks, string path)
    {
        var trainer = Build(rig, callbacks);
        trainer.Load(path);
        return trainer;
    }

    public override void Train(Trainer trainer, IReadOnlyList<Callback> callbacks, Run run) =>
        trainer.Learn(run.Budget, WrapList(callbacks), restart: run.Mode == RunMode.Restart);

    private sealed class SuiteEnv(WitnessEnv env) : IEnvironment
    {
        public int ActionCount => WitnessEnv.ActionCount;

        public float[] Reset() => env.Reset();

        public (float[] Observation, double Reward, bool Terminated, bool Truncated) Step(int action)
        {
            var step = env.Step(action);
            return (step.Observation, step.Reward, step.Terminated, step.Truncated);
        }
    }
}
