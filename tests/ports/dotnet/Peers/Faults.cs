using RlConformance;
using RlReference;
using RlReference.Conformance;

namespace Peers;

/// <summary>The reference with one of its classes replaced by a subclass that makes one mistake.</summary>
internal sealed class Faulty(string name) : ReferenceAdapter
{
    public static Adapter[] All =>
    [
        new Faulty("ReversedList") { List = children => new ReversedList(children) },
        new Faulty("CountsVectorSteps") { Trainer = (envs, options) => new CountsVectorSteps(envs, options) },
        new Faulty("RestartKeepsCount") { Trainer = (envs, options) => new RestartKeepsCount(envs, options) },
        new Faulty("LastVoteWins") { List = children => new LastVoteWins(children) },
        new Faulty("WrapsExceptions") { List = children => new WrapsExceptions(children) },
        new Faulty("ShowsLate") { Trainer = (envs, options) => new ShowsLate(envs, options) },
        new Faulty("MergesInPlace") { List = children => new MergesInPlace(children) },
        new Faulty("DropsGradients") { Trainer = (envs, options) => new DropsGradients(envs, options) },
        new Faulty("Modulo") { Trigger = (interval, child) => new Modulo(interval, child) },
        new Faulty("ShortCircuits") { Evaluator = (env, interval, options) => new ShortCircuits(env, interval, options) },
        new Faulty("StaysInEvaluationMode")
        {
            Evaluator = (env, interval, options) => new StaysInEvaluationMode(env, interval, options),
        },
        new Faulty("DropsLastEpisode") { Evaluator = (env, interval, options) => new DropsLastEpisode(env, interval, options) },
        new Faulty("ForgetsTimesteps") { Trainer = (envs, options) => new ForgetsTimesteps(envs, options) },
        new Faulty("DeletesBeforeSaving") { Checkpointer = (folder, interval) => new DeletesBeforeSaving(folder, interval) },
    ];

    public Func<IReadOnlyList<Callback>, Callback>? List { get; init; }

    public Func<long, Callback, Callback>? Trigger { get; init; }

    public Func<IEnumerable<IEnvironment>, TrainerOptions, Trainer>? Trainer { get; init; }

    public Func<IEnvironment, long, EvaluatorOptions, Evaluator>? Evaluator { get; init; }

    public Func<string, long, Checkpointer>? Checkpointer { get; init; }

    public override Profile Profile => base.Profile with { Name = name };

    public override Callback WrapList(IReadOnlyList<Callback> children) => List?.Invoke(children) ?? base.WrapList(children);

    public override Callback EveryN(Rig rig, EveryNNode node, Callback child) =>
        Trigger?.Invoke(node.Period, child) ?? base.EveryN(rig, node, child);

    protected override Trainer NewTrainer(IEnumerable<IEnvironment> envs, TrainerOptions options) =>
        Trainer?.Invoke(envs, options) ?? base.NewTrainer(envs, options);

    protected override Evaluator NewEvaluator(IEnvironment env, long interval, EvaluatorOptions options) =>
        Evaluator?.Invoke(env, interval, options) ?? base.NewEvaluator(env, interval, options);

    protected override Checkpointer NewCheckpointer(string folder, long interval) =>
        Checkpointer?.Invoke(folder, interval) ?? base.NewCheckpointer(folder, interval);
}

internal sealed class ReversedList(IEnumerable<Callback> callbacks) : CallbackList(callbacks)
{
    protected override void Tell(Action<Callback> hook) => Children.Reverse().ToList().ForEach(hook);
}

internal sealed class CountsVectorSteps(IEnumerable<IEnvironment> envs, TrainerOptions options) : Trainer(envs, options)
{
    protected override void Count(IReadOnlyList<Transition> step)
    {
        base.Count(step);
        Timesteps -= step.Count - 1;
    }
}

internal sealed class RestartKeepsCount(IEnumerable<IEnvironment> envs, TrainerOptions options) : Trainer(envs, options)
{
    public override void Restart()
    {
        var timesteps = Timesteps;
        base.Restart();
        Timesteps = timesteps;
    }
}

internal sealed class LastVoteWins(IEnumerable<Callback> callbacks) : CallbackList(callbacks)
{
    protected override Vote OnStep() => Children.Aggregate(Vote.Continue, (_, callback) => callback.Step());
}

internal sealed class WrapsExceptions(IEnumerable<Callback> callbacks) : CallbackList(callbacks)
{
    protected override Vote OnStep()
    {
        try
        {
            return base.OnStep();
        }
        catch (Exception error)
        {
            throw new AggregateException(error); // As Task.Result does.
        }
    }
}

internal sealed class ShowsLate(IEnumerable<IEnvironment> envs, TrainerOptions options) : Trainer(envs, options)
{
    protected override void Show(IReadOnlyList<Transition> step)
    {
        if (Locals.LastStep is null)
        {
            base.Show(step);
        }

        Defer(() => base.Show(step));
    }
}

internal sealed class MergesInPlace(IEnumerable<Callback> callbacks) : CallbackList(callbacks)
{
    public override IReadOnlyDictionary<string, LossTerm>? OnTrainStep(string group, IReadOnlyList<Transition> minibatch)
    {
        Dictionary<string, LossTerm>? merged = null;
        var results = Children.Select(child => child.OnTrainStep(group, minibatch));
        foreach (var terms in results.OfType<Dictionary<string, LossTerm>>())
        {
            merged ??= terms;
            terms.ToList().ForEach(term => merged[term.Key] = term.Value);
        }

        return merged;
    }
}

internal sealed class DropsGradients(IEnumerable<IEnvironment> envs, TrainerOptions options) : Trainer(envs, options)
{
    protected override IReadOnlyDictionary<string, LossTerm> Terms(QLearner learner, IReadOnlyList<Transition> minibatch) =>
        base.Terms(learner, minibatch).ToDictionary(
            term => term.Key, term => term.Key == QLearner.LossKey ? term.Value : new LossTerm(term.Value.Value));
}

internal sealed class Modulo(long interval, Callback child) : EveryNTimesteps(interval, child)
{
    protected override bool IsDue() => Trainer.Timesteps % Interval == 0;
}

internal sealed class ShortCircuits(IEnvironment env, long interval, EvaluatorOptions options) : Evaluator(env, interval, options)
{
    protected override Vote FireChildren(bool isBest) =>
        isBest && Fire(Options.OnNewBest) == Vote.Stop ? Vote.Stop : Fire(Options.AfterEvaluation);
}

internal sealed class StaysInEvaluationMode(IEnvironment env, long interval, EvaluatorOptions options)
    : Evaluator(env, interval, options)
{
    protected override IReadOnlyList<IReadOnlyList<StepResult>> Play(LinearPolicy policy)
    {
        policy.IsTraining = false;
        return base.Play(policy);
    }
}

internal sealed class DropsLastEpisode(IEnvironment env, long interval, EvaluatorOptions options)
    : Evaluator(env, interval, options)
{
    protected override IReadOnlyList<IReadOnlyList<StepResult>> Play(LinearPolicy policy)
    {
        var episodes = base.Play(policy);
        return episodes.Count > 1 ? [.. episodes.SkipLast(1)] : episodes;
    }
}

internal sealed class ForgetsTimesteps(IEnumerable<IEnvironment> envs, TrainerOptions options) : Trainer(envs, options)
{
    public override void Restore(Checkpoint checkpoint) => base.Restore(checkpoint with { Timesteps = 0 });
}

internal sealed class DeletesBeforeSaving(string folder, long interval) : Checkpointer(folder, interval, keep: 1)
{
    protected override void Save()
    {
        Paths.ToList().ForEach(File.Delete);
        base.Save();
    }
}
