using System.Text.Json.Nodes;

namespace Port;

/// <summary>The base class of callbacks. Callbacks/Counting.cs holds the rest of it.</summary>
public abstract partial class Callback
{
    private Trainer? _trainer;

    public Trainer Trainer => _trainer ?? throw new InvalidOperationException($"{GetType().Name} got a hook before Setup.");

    /// <summary>The trigger that fires this callback, if one does.</summary>
    public Callback? Parent { get; private set; }

    /// <summary>The callbacks directly below this one.</summary>
    public virtual IReadOnlyList<Callback> Children => [];

    /// <summary>Joins a run, then calls <see cref="OnSetup"/>.</summary>
    public void Setup(Trainer trainer, Callback? parent)
    {
        (_trainer, Parent) = (trainer, parent);
        OnSetup();
    }

    protected virtual void OnSetup() { }

    public virtual void OnTrainingStart() { }

    public virtual void OnRolloutStart() { }

    public virtual void OnEpisodeStart(int env) { }

    /// <summary>The envs made one step each. Return false to stop the run.</summary>
    protected virtual bool OnStep() => true;

    public virtual void OnEpisodeEnd(int env, int length, double episodeReturn) { }

    public virtual void OnRolloutEnd(IReadOnlyList<Transition> batch) { }

    /// <summary>An update is about to be made. Return terms to add to its loss, or null.</summary>
    public virtual Terms? OnTrainStep(IReadOnlyList<Transition> batch) => null;

    /// <summary>A round of updates is over.</summary>
    public virtual void OnTrainEnd(IReadOnlyList<Terms> steps, IReadOnlyDictionary<string, double> summary) { }

    /// <summary>An evaluation is over. Each episode is given as its rewards.</summary>
    public virtual void OnEvaluationEnd(IReadOnlyList<List<double>> episodes) { }

    /// <summary>Return what a checkpoint should keep.</summary>
    public virtual JsonNode? OnStateSave() => null;

    public virtual void OnStateLoad(JsonNode? state) { }

    public virtual void OnTrainingEnd() { }
}
