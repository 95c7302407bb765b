using RlConformance;

namespace Peers;

internal interface IEpisodeListener
{
    void EpisodeStarted();

    void EpisodeEnded(int length, double total);

    void EvaluationStarted();

    void EvaluationEnded(double score);
}

internal sealed record EvaluationSettings(WitnessEnv Env, int Period, int Episodes);

/// <summary>Trains for a number of episodes, learns at each step, has one listener, and throws when cancelled.</summary>
/// <param name="env">The training env.</param>
/// <param name="fault">The mistake to make, if it names one.</param>
internal sealed class EpisodicTrainer(WitnessEnv env, string fault)
{
    private int _episodes;

    public event Action? Updating;

    public IEpisodeListener? Listener { get; init; }

    public EvaluationSettings? Evaluation { get; init; }

    public int? MaxEpisodes { get; init; }

    public double Weight { get; private set; }

    public void Train(int episodes, CancellationToken cancellation)
    {
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(episodes);
        for (var left = episodes; left > 0; left--)
        {
            env.Reset();
            Listener?.EpisodeStarted();
            var (length, total, truncated) = Play(env, learns: true);
            if (!(truncated && fault == "MissesTruncation"))
            {
                Listener?.EpisodeEnded(length, total);
            }

            _episodes++;
            if (Evaluation is not null && _episodes % Evaluation.Period == 0)
            {
                Evaluate(Evaluation);
            }

            if (fault != "IgnoresToken")
            {
                cancellation.ThrowIfCancellationRequested();
            }

            if (_episodes == MaxEpisodes || (_episodes == 5 && fault == "CancelsUnasked"))
            {
                throw new OperationCanceledException();
            }
        }
    }

    private void Evaluate(EvaluationSettings settings)
    {
        Listener?.EvaluationStarted();
        var score = Enumerable.Range(0, settings.Episodes).Average(_ =>
        {
            settings.Env.Reset();
            return Play(settings.Env, learns: false).Total;
        });
        if (fault != "NeverEndsEvaluation")
        {
            Listener?.EvaluationEnded(score);
        }
    }

    private (int Length, double Total, bool Truncated) Play(WitnessEnv played, bool learns)
    {
        var (length, total) = (0, 0.0);
        EnvStep step;
        do
        {
            step = played.Step(length++ % WitnessEnv.ActionCount);
            total += step.Reward;
            if (learns)
            {
                Updating?.Invoke();
                Weight++;
            }
        }
        while (!step.Terminated && !step.Truncated);
        return (length, total, step.Truncated);
    }
}

internal class EpisodicAdapter(string name) : Adapter<EpisodicTrainer, IEpisodeListener>
{
    private CancellationTokenSource? _source;

    public static Adapter[] All =>
    [
        new EpisodicAdapter("Sound"),
        new EpisodicAdapter("IgnoresToken"),
        new EpisodicAdapter("MissesTruncation"),
        new EpisodicAdapter("NeverEndsEvaluation"),
        new EpisodicAdapter("CancelsUnasked"),
    ];

    public override Profile Profile => new(name)
    {
        Hooks = new()
        {
            [Hook.EpisodeStart] = [],
            [Hook.EpisodeEnd] = [Value.EpisodeLength, Value.EpisodeReturn],
            [Hook.EvaluationStart] = [],
            [Hook.EvaluationEnd] = [Value.Score],
        },
        Features = [Feature.Continue, Feature.Weights, Feature.Updates, Feature.Evaluation, Feature.EpisodeStopper],
        Settings = [TrainerSetting.Evaluation, TrainerSetting.Stoppers],
        Dialect = new()
        {
            BudgetUnit = CountUnit.Episodes,
            Budget = BudgetRule.Exact,
            Rollouts = RolloutLength.Variable,
            Learns = LearningTime.WithinRollout,
            Autoreset = Autoreset.AfterHook,
            StopChannel = StopChannel.Flag,
            StopHook = Hook.EpisodeEnd,
            Evaluation = new() { Unit = PeriodUnit.Episodes, Rule = PeriodRule.Modulo },
        },
        Limits = new() { MaxEnvs = 1, MaxCallbacks = 1, MaxUpdates = 1, MinBudget = 1 },
    };

    public override IEpisodeListener Wrap(Probe probe) => new Listener(probe, () => _source?.Cancel());

    public override IEpisodeListener? Evaluation(
        Rig rig, EvaluationNode node, IEpisodeListener? onBest, IEpisodeListener? after) => null;

    public override IEpisodeListener? Stopper(Rig rig, StopperNode node) => null;

    public override EpisodicTrainer Build(Rig rig, IReadOnlyList<IEpisodeListener> callbacks)
    {
        var trainer = new EpisodicTrainer(rig.Env(), name)
        {
            Listener = callbacks.SingleOrDefault(),
            Evaluation = rig.Scenario.Evaluation is { } node ? new(rig.EvaluationEnv(), node.Period, node.Amount) : null,
            MaxEpisodes = rig.Scenario.Stopper?.Count,
        };
        trainer.Updating += () => rig.NoteUpdate();
        rig.WatchWeights(() => [trainer.Weight]);
        return trainer;
    }

    public override void Train(EpisodicTrainer trainer, IReadOnlyList<IEpisodeListener> callbacks, Run run)
    {
        using var source = _source = new CancellationTokenSource();
        trainer.Train(run.Budget, source.Token);
    }

    private sealed class Listener(Probe probe, Action cancel) : IEpisodeListener
    {
        public void EpisodeStarted() => probe.Hear(Hook.EpisodeStart);

        public void EpisodeEnded(int length, double total)
        {
            if (probe.Hear(Hook.EpisodeEnd, new View { EpisodeLength = length, EpisodeReturn = total }).Stop)
            {
                cancel();
            }
        }

        public void EvaluationStarted() => probe.Hear(Hook.EvaluationStart);

        public void EvaluationEnded(double score) => probe.Hear(Hook.EvaluationEnd, new View { Score = score });
    }
}
