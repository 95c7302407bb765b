using System.Diagnostics;
using System.Text.Json;

namespace RlConformance;

/// <summary>Stands in for the suite: answers from a saved failure, and holds what the port sends against it.</summary>
internal sealed class ReplayWire(SavedFailure failure) : Wire
{
    private const int Recurred = 0;
    private const int Departed = 1;
    private const int ShownDifferences = 3;

    // While these are as saved, the saved answers still fit.
    private static readonly string[] Identity = ["type", "role", "env", "probe", "hook"];

    private static readonly string[] Telling = [.. Identity, "outcome", "error"];

    private readonly TextWriter _output = Console.Out;
    private string? _scratch;
    private int _next;
    private int _events;
    private int _differences;
    private bool _markedDiffers;

    /// <summary>Plays the case, and says whether the port still does what was saved.</summary>
    /// <returns>The program's exit code.</returns>
    public int Play(Adapter[] variants)
    {
        var play = Read<Play>(Receive()!.Value);
        var adapter = Array.Find(variants, variant => variant.Profile.Name == play.Variant) ?? throw new AdapterException(
            $"The failure is of the variant {play.Variant}, which this program does not have.",
            "run the program that pytest judged, with the same arguments.");
        Say($"{failure.Contract}   {play.Variant}", failure.Rule, $"Smallest case: {failure.Case}.", "");
        _scratch = Directory.CreateTempSubdirectory("rl-conformance-").FullName;
        try
        {
            adapter.Play(new Stage(this, play with { Scratch = _scratch }));
            Send(new { type = "done" });
        }
        finally
        {
            Rig.Remove(_scratch);
        }

        if (_differences == 0)
        {
            Say($"The failure recurs: all {_events - 1} events are as saved.");
            return Recurred;
        }

        SayDeparted($"{_differences} of {_events - 1} events have other values, {(_markedDiffers ? "among them" : "but not")} the offending one.");
        return Departed;
    }

    public override JsonElement? Receive()
    {
        if (failure.Messages.ElementAtOrDefault(_next) is not { Sender: "suite" } answer)
        {
            return Leave("The file has no answer to this call.");
        }

        _next++;
        return answer.Body;
    }

    protected override void Write(long? id, object body)
    {
        var (now, saved) = (JsonSerializer.SerializeToElement(body, Json.Options), failure.Messages[_next].Body);
        var differences = Differences("", saved, now).ToList();
        var isMarked = _next++ == failure.Marked;
        _events++;
        if (differences.Exists(difference => Identity.Contains(difference.Key)))
        {
            Say($"Event {_events} was: {Brief(saved)}", $"and is now: {Brief(now)}");
            Leave("The saved answers do not fit from here on, so the replay ends.");
        }

        if (differences.Count > 0 && (++_differences <= ShownDifferences || isMarked))
        {
            Say($"Event {_events} ({Brief(now)}): {string.Join("; ", differences.Select(each => $"{each.Key} {each.Change}"))}");
        }

        if (isMarked)
        {
            _markedDiffers = differences.Count > 0;
            Say($"> Event {_events} ({Brief(now)}) is the offending one. When it was saved: {failure.Problem}");
            Pause();
        }
    }

    protected override AdapterException Unreadable(Exception error) => new(
        $"The saved failure cannot be played: messages[{_next - 1}] is damaged, or of another release. {error.Message}",
        "save it again with this release of the suite.");

    /// <summary>The keys whose values differ. One that only a newer or an older client sends is no difference.</summary>
    private static IEnumerable<(string Key, string Change)> Differences(string key, JsonElement saved, JsonElement now)
    {
        if (saved.ValueKind != JsonValueKind.Object || now.ValueKind != JsonValueKind.Object)
        {
            return IsSame(saved, now) ? [] : [(key, $"was {Shown(saved)}, and is {Shown(now)}")];
        }

        var (before, after) = (Members(saved), Members(now));
        return (key == "" ? before.Keys.Intersect(after.Keys) : before.Keys.Union(after.Keys)).SelectMany(name =>
            Differences($"{key}.{name}".TrimStart('.'), before.GetValueOrDefault(name), after.GetValueOrDefault(name)));
    }

    // Not by text: the file is indented, and its numbers are spelled by another library.
    private static bool IsSame(JsonElement saved, JsonElement now) => saved.ValueKind == now.ValueKind && saved.ValueKind switch
    {
        JsonValueKind.Number => saved.GetDouble() == now.GetDouble(),
        JsonValueKind.String => saved.GetString() == now.GetString(),
        JsonValueKind.Object => !Differences("inner", saved, now).Any(),
        JsonValueKind.Array => saved.GetArrayLength() == now.GetArrayLength()
            && saved.EnumerateArray().Zip(now.EnumerateArray(), IsSame).All(same => same),
        _ => true,
    };

    private static Dictionary<string, JsonElement> Members(JsonElement value) => Json.Read<Dictionary<string, JsonElement>>(value);

    private static string Shown(JsonElement value) =>
        value.ValueKind == JsonValueKind.Undefined ? "absent" : JsonSerializer.Serialize(value);

    private static string Brief(JsonElement body) => string.Join(
        ' ', Telling.Select(key => body.TryGetProperty(key, out var value) ? value.ToString() : "").Where(word => word != ""));

    /// <summary>Your library's frames are further up the call stack.</summary>
    private static void Pause()
    {
        if (Debugger.IsAttached)
        {
            Debugger.Break();
        }
    }

    private JsonElement Leave(string why)
    {
        SayDeparted(why);
        Pause();
        Rig.Remove(_scratch);
        Environment.Exit(Departed); // An exception could be swallowed by the framework, which would run on.
        throw new HaltedException();
    }

    private void SayDeparted(string how) => Say(
        $"The port departs from the saved failure. {how}",
        "You have changed it, or it does not repeat itself. Only the suite can say whether it is right now:",
        failure.Replay);

    private void Say(params string[] lines)
    {
        foreach (var line in lines)
        {
            _output.WriteLine(Harmless(line));
        }
    }
}
