using System.Globalization;
using Peers;
using RlConformance;
using RlReference.Conformance;

switch (args[0])
{
    case "faults":
        return Suite.Serve("Faults", "", Faulty.All);
    case "designs":
        return Suite.Serve("Designs", "", [.. EpisodicAdapter.All, .. OfflineAdapter.All]);
    case "unwritten":
        return Suite.Serve("Unwritten", "", new DeclaresLists());
    case "noisy":
        return Suite.Serve("Noisy", "", new Noisy());
    case "culture":
        // The version shows the suite how this very process writes a number by default.
        return Suite.Serve(CultureInfo.CurrentCulture.Name, $"{1.5}", new ReferenceAdapter());
    default:
        return LibraryChecks.Run(args[0], args[1]);
}

internal sealed class DeclaresLists() : EpisodicAdapter("DeclaresLists")
{
    public override Profile Profile => base.Profile with { Features = [.. base.Profile.Features, Feature.Lists] };
}

/// <summary>Uses the console as if there were no protocol on it.</summary>
internal sealed class Noisy() : EpisodicAdapter("Noisy")
{
    public override EpisodicTrainer Build(Rig rig, IReadOnlyList<IEpisodeListener> callbacks)
    {
        Console.Write($"no end of line, and {Console.ReadLine() ?? "no input"}");
        return base.Build(rig, callbacks);
    }
}
