using System.Globalization;
using System.Text.Json;
using Peers;
using RlConformance;
using RlReference.Conformance;

switch (args[0])
{
    case "faults":
        return Suite.Serve("Faults", "", Faulty.All);
    case "episodic":
        return Suite.Serve("Episodic", "", EpisodicAdapter.All);
    case "unwritten":
        return Suite.Serve("Unwritten", "", new DeclaresLists());
    case "noisy":
        return Suite.Serve("Noisy", "", new Noisy());
    case "culture":
        // The version shows the suite how this very process writes a number by default.
        return Suite.Serve(CultureInfo.CurrentCulture.Name, $"{1.5}", new ReferenceAdapter());
    case "names":
        Console.WriteLine(JsonSerializer.Serialize(Names()));
        return 0;
    default:
        return LibraryChecks.Run(args[0], args[1]);
}

static Dictionary<string, string[]> Names() => typeof(Suite).Assembly.GetExportedTypes().Where(type => type.IsEnum).ToDictionary(
    type => type.Name, type => Array.ConvertAll(Enum.GetNames(type), JsonNamingPolicy.SnakeCaseLower.ConvertName));

internal sealed class DeclaresLists() : EpisodicAdapter("DeclaresLists", env => new EpisodicTrainer(env))
{
    public override Profile Profile => base.Profile with { Features = [Feature.Lists] };
}

/// <summary>Uses the console as if there were no protocol on it.</summary>
internal sealed class Noisy() : EpisodicAdapter("Noisy", env =>
{
    Console.Write($"no end of line, and {Console.ReadLine() ?? "no input"}");
    return new EpisodicTrainer(env);
});
