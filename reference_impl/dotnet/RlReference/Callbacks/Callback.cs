using System.Text.Json.Nodes;

namespace RlReference;

/// <summary>What a step hook says about the run.</summary>
public enum Vote
{
    Continue,
    Stop,
}

/// <summary>Hears a training run. Override the hooks that you need.</summary>
/// <remarks>Counters and locals are read through <see cref="Trainer"/>, so they cannot go stale.</remarks>
public abstract class Callback
{
    private Trainer? _trainer;

    /// <summary>The trainer of the present or latest run.</summary>
    public Trainer Trainer => _trainer ?? throw new InvalidOperationException(
        $"{GetType().Name} has no trainer until it is passed to Learn. Read the trainer in OnSetup or later.");

    /// <summary>The trigger that fires this callback, if one does.</summary>
    public Trigger? Parent { get; private set; }

    /// <summary>Step hooks so far, over all runs, this one included. For a trigger's child: its firings.</summary>
    public long Calls { get; internal set; }

    /// <summary>
    /// The callbacks directly below this one. The trainer sends them the hooks that enclose a run, and the state
    /// hooks.
    /// </summary>
    public virtual IEnumerable<Callback> Children => [];

    /// <summary>Joins a run, with all callbacks below. The trainer calls this before any hook.</summary>
    public virtual void Attach(Trainer trainer, Trigger? parent)
    {
        (_trainer, Parent) = (trainer, parent);
        foreach (var child in Children)
        {
            child.Attach(trainer, this as Trigger ?? parent);
        }
    }

    /// <summary>Counts the call, then calls <see cref="OnStep"/>.</summary>
    public Vote Step()
    {
        Calls++;
        return OnStep();
    }

    /// <summary>The first hook of each run.</summary>
    public virtual void OnSetup() { }

    public virtual void OnTrainingStart() { }

    /// <summary>The trainer is about to collect a batch.</summary>
    public virtual void OnRolloutStart() { }

    /// <summary>The env with this index is about to make the first step of an episode.</summary>
    public virtual void OnEpisodeStart(int env) { }

    /// <summary>The envs made one step each.</summary>
    protected virtual Vote OnStep() => Vote.Continue;

    /// <summary>The step just reported terminated or truncated an episode.</summary>
    public virtual void OnEpisodeEnd(EpisodeSummary episode) { }

    /// <summary>A batch was collected: the rollout's transitions, in order of time and then of env.</summary>
    public virtual void OnRolloutEnd(IReadOnlyList<Transition> batch) { }

    /// <summary>The group's optimizer is about to step.</summary>
    /// <returns>Named loss terms, or null. All are reported; those with a gradient are trained on.</returns>
    public virtual IReadOnlyDictionary<string, LossTerm>? OnTrainStep(string group, IReadOnlyList<Transition> minibatch) => null;

    /// <summary>A group's round of updates is over.</summary>
    public virtual void OnTrainEnd(TrainRound round) { }

    /// <summary>All groups have trained on the batch.</summary>
    public virtual void OnIterationEnd() { }

    /// <summary>An <see cref="Evaluator"/> has evaluated the policies.</summary>
    public virtual void OnEvaluationEnd(Evaluation evaluation) { }

    /// <summary>Returns what a checkpoint should keep.</summary>
    public virtual JsonNode? OnStateSave() => null;

    /// <summary>Takes back what <see cref="OnStateSave"/> returned. It comes between setup and training start.</summary>
    public virtual void OnStateLoad(JsonNode? state) { }

    /// <summary>The run is over: it used its budget, was stopped or cancelled, or threw.</summary>
    public virtual void OnTrainingEnd() { }
}
