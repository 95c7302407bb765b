using System.Globalization;
using System.Text.Json.Nodes;
using RlConformance;

namespace RlReference.Conformance;

/// <summary>An ordinary callback that tells the suite what it sees, and does as the suite answers.</summary>
internal sealed class ProbeCallback(Probe probe, Func<Trainer?> running, Func<Vote> askToStop) : Callback
{
    public override void OnSetup() => probe.Hear(Hook.Setup, See());

    public override void OnTrainingStart() => probe.Hear(Hook.TrainingStart, See());

    public override void OnRolloutStart() => probe.Hear(Hook.RolloutStart, See());

    public override void OnEpisodeStart(int env) => probe.Hear(Hook.EpisodeStart, See() with { Env = env });

    protected override Vote OnStep() => probe.Hear(Hook.Step, See()).Stop ? askToStop() : Vote.Continue;

    public override void OnEpisodeEnd(EpisodeSummary episode) => probe.Hear(
        Hook.EpisodeEnd, See() with { Env = episode.Env, EpisodeLength = episode.Length, EpisodeReturn = episode.Return });

    public override void OnRolloutEnd(IReadOnlyList<Transition> batch) => probe.Hear(
        Hook.RolloutEnd,
        See() with { Batch = Entries(batch), Memory = Entries(Trainer.Learners.SelectMany(learner => learner.Memory)) });

    public override IReadOnlyDictionary<string, LossTerm>? OnTrainStep(string group, IReadOnlyList<Transition> minibatch) =>
        probe.HearTrainStep(
            See() with { Group = group, Batch = Entries(minibatch) },
            make: terms => terms.ToDictionary(term => term.Key, ToLossTerm),
            read: terms => terms.ToDictionary(term => term.Key, term => term.Value.Value));

    public override void OnTrainEnd(TrainRound round) =>
        probe.Hear(Hook.TrainEnd, See() with { Group = round.Group, StepLosses = round.Steps, Summary = round.Summary });

    public override void OnIterationEnd() => probe.Hear(Hook.IterationEnd, See());

    public override void OnEvaluationEnd(Evaluation evaluation) => probe.Hear(Hook.EvaluationEnd, See() with
    {
        Rollouts = evaluation.Episodes.Values.SelectMany(episodes => episodes).Select(steps => steps.Select(step => step.Reward)),
        Score = evaluation.Metrics[Evaluation.MeanRewardKey],
    });

    public override JsonNode? OnStateSave() => probe.Hear(Hook.StateSave, See()).State;

    public override void OnStateLoad(JsonNode? state) => probe.Hear(Hook.StateLoad, See() with { State = (long?)state });

    public override void OnTrainingEnd() => probe.Hear(Hook.TrainingEnd, See());

    private View See()
    {
        var locals = Trainer.Locals;
        return new View
        {
            Timesteps = Trainer.Timesteps,
            Updates = Trainer.Updates,
            Calls = Calls,
            Parent = Parent,
            Score = (Parent as Evaluator)?.Last?.Metrics[Evaluation.MeanRewardKey],
            HasTrainer = Trainer == running(),
            HasEnv = Trainer.Envs == running()?.Envs,
            HasLogger = Trainer.Logger == running()?.Logger,
            StartValues = new Dictionary<string, string> { ["budget"] = locals.Budget.ToString(CultureInfo.InvariantCulture) },
            Progress = locals.Progress,
            Iteration = locals.Iteration,
            RolloutSteps = locals.RolloutSteps,
            Observations = locals.Observations,
            Actions = locals.LastStep?.Select(step => (double)step.Action),
            Rewards = locals.LastStep?.Select(step => step.Reward),
            Dones = locals.LastStep?.Select(step => step.Done),
            Truncations = locals.LastStep?.Select(step => step.Truncated),
            FinalObservations = locals.LastStep?.Select(step => step.Done ? step.NextObservation : null),
        };
    }

    private LossTerm ToLossTerm(Term term) =>
        new(term.Value, term.Slope == 0 ? null : [.. Trainer.Learners[0].Policy.Weights.Select(_ => term.Slope)]);

    private static IEnumerable<BatchEntry> Entries(IEnumerable<Transition> transitions) =>
        transitions.Select(step => new BatchEntry(step.Observation, step.NextObservation));
}
