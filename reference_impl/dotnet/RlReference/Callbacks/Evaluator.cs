using System.Text.Json.Nodes;

namespace RlReference;

/// <summary>Evaluates each group's greedy policy at each step that reaches or passes a multiple of the interval.</summary>
/// <remarks>
/// It logs the metrics, then fires <see cref="EvaluatorOptions.OnNewBest"/> and
/// <see cref="EvaluatorOptions.AfterEvaluation"/>. Once every callback has heard the step, all get
/// <see cref="Callback.OnEvaluationEnd"/>. An evaluation that has begun is finished, even if the run is cancelled.
/// </remarks>
public class Evaluator : PeriodicTrigger
{
    private readonly IEnvironment _env;

    /// <param name="env">An env that is used for nothing else.</param>
    /// <param name="interval">Timesteps between evaluations.</param>
    /// <param name="options">How to evaluate.</param>
    public Evaluator(IEnvironment env, long interval, EvaluatorOptions? options = null)
        : base(interval, options?.OnNewBest, options?.AfterEvaluation)
    {
        ArgumentNullException.ThrowIfNull(env);
        (_env, Options) = (env, options ?? new());
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(Options.Episodes);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(Options.Frames ?? 1, nameof(Options.Frames));
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(Options.FrameSkip);
        string[] names = [Evaluation.MeanReturnKey, Evaluation.MeanRewardKey, .. Options.Metrics.Select(NameOf)];
        if (names.Distinct().Count() < names.Length)
        {
            throw new ArgumentException($"Each metric needs a name of its own: {string.Join(", ", names)}.", nameof(options));
        }
    }

    public EvaluatorOptions Options { get; }

    /// <summary>The latest evaluation.</summary>
    public Evaluation? Last { get; private set; }

    /// <summary>The highest finite mean return so far.</summary>
    public double? BestReturn { get; private set; }

    public override void OnSetup()
    {
        if (Trainer.Envs.Contains(_env))
        {
            throw new InvalidOperationException("The Evaluator's env is one of the training envs. Give it an env of its own.");
        }

        if ((_env.ObservationSize, _env.ActionCount) != (Trainer.Envs[0].ObservationSize, Trainer.Envs[0].ActionCount))
        {
            throw new InvalidOperationException("The Evaluator's env must have the training envs' observations and actions.");
        }
    }

    public override JsonNode? OnStateSave() => new JsonObject { ["clock"] = base.OnStateSave(), ["bestReturn"] = BestReturn };

    public override void OnStateLoad(JsonNode? state)
    {
        base.OnStateLoad(state?["clock"]);
        BestReturn = (double?)state?["bestReturn"];
    }

    protected override Vote OnStep()
    {
        if (!IsDue())
        {
            return Vote.Continue;
        }

        var evaluation = Last = Evaluate();
        Trainer.Logger.Record(evaluation.Timesteps, evaluation.Metrics);
        Options.Recording?.Dump(Options.Suffix);
        Trainer.Announce(evaluation);
        var isBest = double.IsFinite(evaluation.MeanReturn) && (BestReturn is null || evaluation.MeanReturn > BestReturn);
        BestReturn = isBest ? evaluation.MeanReturn : BestReturn;
        return FireChildren(isBest);
    }

    /// <summary>Fires each child on its own event, whatever the other votes.</summary>
    protected virtual Vote FireChildren(bool isBest)
    {
        var best = isBest ? Fire(Options.OnNewBest) : Vote.Continue;
        return Fire(Options.AfterEvaluation) == Vote.Stop ? Vote.Stop : best;
    }

    /// <summary>Plays in evaluation mode, and gives the policy its former mode back, also on an error.</summary>
    protected virtual IReadOnlyList<IReadOnlyList<StepResult>> Play(LinearPolicy policy)
    {
        (var wasTraining, policy.IsTraining) = (policy.IsTraining, false);
        try
        {
            return PlayEpisodes(policy);
        }
        finally
        {
            policy.IsTraining = wasTraining;
        }
    }

    /// <summary>The mean return of the whole episodes, or of the one cut short if there is no other.</summary>
    protected virtual double MeanReturn(IReadOnlyList<IReadOnlyList<StepResult>> episodes) =>
        episodes.Where(steps => steps[^1].Done).DefaultIfEmpty(episodes[0]).Average(steps => steps.Sum(step => step.Reward));

    private Evaluation Evaluate()
    {
        var episodes = Trainer.Learners.ToDictionary(learner => learner.Group, learner => Play(learner.Policy));
        var steps = episodes.Values.SelectMany(played => played).SelectMany(episode => episode).ToList();
        var metrics = Options.Metrics.ToDictionary(NameOf, metric => Measure(metric, steps));
        metrics[Evaluation.MeanReturnKey] = episodes.Values.Average(MeanReturn);
        metrics[Evaluation.MeanRewardKey] = steps.Average(step => step.Reward) / Options.FrameSkip;
        return new Evaluation(Trainer.Timesteps, episodes, metrics);
    }

    private List<IReadOnlyList<StepResult>> PlayEpisodes(LinearPolicy policy)
    {
        List<IReadOnlyList<StepResult>> episodes = [];
        var framesLeft = Options.Frames ?? long.MaxValue;
        while (Options.Frames is null ? episodes.Count < Options.Episodes : framesLeft > 0)
        {
            List<StepResult> steps = [];
            var observation = _env.Reset();
            do
            {
                steps.Add(_env.Step(policy.Act(observation)).Copy());
                observation = steps[^1].Observation;
            }
            while (--framesLeft > 0 && !steps[^1].Done);
            episodes.Add(steps);
        }

        return episodes;
    }

    private static string NameOf(InfoMetric metric) => metric.Name ?? metric.Key;

    private static double Measure(InfoMetric metric, List<StepResult> steps)
    {
        var values = steps.Where(step => step.Info.ContainsKey(metric.Key)).Select(step => step.Info[metric.Key]).ToList();
        if (metric.IsFlag)
        {
            return values.Exists(value => value != 0) ? 1 : 0;
        }

        return values.Count > 0
            ? values.Average()
            : throw new InvalidOperationException($"No step of the evaluation env had \"{metric.Key}\" in its info.");
    }
}
