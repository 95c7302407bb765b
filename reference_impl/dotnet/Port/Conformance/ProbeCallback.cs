using System.Globalization;
using System.Text.Json.Nodes;
using RlConformance;

namespace Port;

/// <summary>An ordinary callback that tells the suite what it sees, and does as the suite answers.</summary>
internal sealed class ProbeCallback(Probe probe, Func<Trainer?> running) : Callback
{
    protected override void OnSetup() => probe.Hear(Hook.Setup, See());

    public override void OnTrainingStart() => probe.Hear(Hook.TrainingStart, See());

    public override void OnRolloutStart() => probe.Hear(Hook.RolloutStart, See());

    public override void OnEpisodeStart(int env) => probe.Hear(Hook.EpisodeStart, See() with { Env = env });

    protected override bool OnStep() => !probe.Hear(Hook.Step, See()).Stop;

    public override void OnEpisodeEnd(int env, int length, double episodeReturn) =>
        probe.Hear(Hook.EpisodeEnd, See() with { Env = env, EpisodeLength = length, EpisodeReturn = episodeReturn });

    public override void OnRolloutEnd(IReadOnlyList<Transition> batch) =>
        probe.Hear(Hook.RolloutEnd, See() with { Batch = Entries(batch) });

    public override Terms? OnTrainStep(IReadOnlyList<Transition> batch) => probe.HearTrainStep(
        See() with { Batch = Entries(batch) },
        make: terms => new Terms(terms.ToDictionary(term => term.Key, term => new LossTerm(term.Value, term.Slope))),
        read: Values);

    public override void OnTrainEnd(IReadOnlyList<Terms> steps, IReadOnlyDictionary<string, double> summary) =>
        probe.Hear(Hook.TrainEnd, See() with { StepLosses = steps.Select(Values), Summary = summary });

    public override void OnEvaluationEnd(IReadOnlyList<List<double>> episodes) =>
        probe.Hear(Hook.EvaluationEnd, See() with { Rollouts = episodes });

    public override JsonNode? OnStateSave() => probe.Hear(Hook.StateSave, See()).State;

    public override void OnStateLoad(JsonNode? state) => probe.Hear(Hook.StateLoad, See() with { State = (long?)state });

    public override void OnTrainingEnd() => probe.Hear(Hook.TrainingEnd, See());

    private View See()
    {
        var locals = Trainer.Locals;
        return new View
        {
            Timesteps = Trainer.Counters.Timesteps,
            Updates = Trainer.Counters.Updates,
            Calls = Calls,
            Parent = Parent,
            HasTrainer = Trainer == running(),
            StartValues = locals.Budget is { } budget
                ? new Dictionary<string, string> { ["budget"] = budget.ToString(CultureInfo.InvariantCulture) }
                : null,
            Iteration = locals.Iteration,
            RolloutSteps = locals.RolloutSteps,
            Observations = locals.LastStep?.Select(step => step.Next),
            Actions = locals.LastStep?.Select(step => (double)step.Action),
            Rewards = locals.LastStep?.Select(step => step.Reward),
            Dones = locals.LastStep?.Select(step => step.Done),
            Truncations = locals.LastStep?.Select(step => step.Truncated),
            FinalObservations = locals.LastStep?.Select(step => step.Done ? step.Next : null),
        };
    }

    private static Dictionary<string, double> Values(Terms terms) =>
        terms.ToDictionary(term => term.Key, term => term.Value.Value);

    private static IEnumerable<BatchEntry> Entries(IEnumerable<Transition> batch) =>
        batch.Select(step => new BatchEntry(step.Observation, step.Next));
}
