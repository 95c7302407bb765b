using System.Text.Json.Serialization;

namespace RlConformance;

/// <summary>What a native callback reports to.</summary>
public sealed class Probe
{
    private readonly Stage _stage;
    private readonly ProbeNode _node;

    internal Probe(Stage stage, ProbeNode node) => (_stage, _node) = (stage, node);

    /// <summary>Its name in the scenario.</summary>
    public string Name => _node.Name;

    /// <summary>Reports a hook, with what the callback sees in it.</summary>
    /// <returns>What the callback is to do.</returns>
    /// <exception cref="Exception">The scenario has this callback throw here. Let it pass.</exception>
    public Script Hear(Hook hook, View? view = null)
    {
        if (view?.Parent is { } parent)
        {
            view = view with { ParentName = _stage.TriggerNames.GetValueOrDefault(parent, $"a {parent.GetType().Name}") };
        }

        var (site, byAdapter) = (_stage.Locator?.Here(), _stage.Locator?.IsOnlyAdapterHere());
        var script = _stage.Ask<Script>(new { type = "hook", probe = Name, hook, view, site, byAdapter }) ?? new Script();
        _stage.HooksHeard.AddOrUpdate((Name, hook), 1, (_, heard) => heard + 1);
        var value = script.Stop ? _node.StopValue : _node.GoOnValue;
        return script with { Result = value == "none" ? null : !script.Stop };
    }

    /// <summary>A key and a number to give the framework's logger after each hook. For <see cref="LogColumn.Recorded"/>.</summary>
    public (string Key, double Value) Record(Hook hook) =>
        ($"recorded.{Name}.{Json.NameOf(hook)}", _stage.HooksHeard.GetValueOrDefault((Name, hook)));

    /// <summary>Reports a train step, and makes the loss terms that the callback is to return.</summary>
    /// <param name="view">What the callback sees.</param>
    /// <param name="make">Builds the framework's collection of terms.</param>
    /// <param name="read">Reads such a collection. It is read after the run, so that a change to it shows.</param>
    /// <returns>Null where the callback is to return nothing.</returns>
    public TTerms? HearTrainStep<TTerms>(
        View view, Func<IReadOnlyList<Term>, TTerms> make, Func<TTerms, IReadOnlyDictionary<string, double>> read)
        where TTerms : class =>
        _stage.Terms.Make(_node, Hear(Hook.TrainStep, view).Terms, make, read);
}

/// <summary>What a probe's callback is to do in the hook that it has reported.</summary>
public sealed record Script
{
    /// <summary>Whether to ask the framework to stop, through the dialect's stop channel.</summary>
    public bool Stop { get; init; }

    /// <summary>What a stop hook of type <c>bool?</c> is to return. It is null at times, to try the dialect's claim.</summary>
    [JsonIgnore]
    public bool? Result { get; init; }

    /// <summary>At state save, the number to save. State load reports it as <see cref="View.State"/>.</summary>
    public long? State { get; init; }

    [JsonInclude]
    internal IReadOnlyList<Term> Terms { get; init; } = [];
}

/// <summary>A loss term to return.</summary>
/// <param name="Key">Its name.</param>
/// <param name="Value">Its value, which may not be finite.</param>
/// <param name="Slope">Its gradient in each element of the parameter that <see cref="Rig.NoteUpdate"/> is about.</param>
public sealed record Term(string Key, double Value = 1, double Slope = 0);
