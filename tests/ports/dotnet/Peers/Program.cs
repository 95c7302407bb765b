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
    case "logging":
        var library = new LibraryInfo("Logging") { Paths = ["Peers.dll"], LeftOut = [new("Planner", "It steps no env.")] };
        return Suite.Serve(library, LoggingAdapter.All);
    case "mistaken":
        return Suite.Serve("Mistaken", "", new DeclaresLists(), new ThrowsItself(), new FiresItself());
    case "printed":
        // The test writes these classes before it builds.
        var printed = typeof(Noisy).Assembly.GetTypes().Where(type => type.Namespace == "Printed").OrderBy(type => type.Name);
        return Suite.Serve("Printed", "", [.. printed.Select(Activator.CreateInstance).Cast<Adapter>()]);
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

internal sealed class ThrowsItself() : EpisodicAdapter("ThrowsItself")
{
    public override void Train(EpisodicTrainer trainer, IReadOnlyList<IEpisodeListener> callbacks, Run run) =>
        base.Train(trainer, callbacks, run.Mode == RunMode.Fresh ? run : Array.Empty<Run>().First());
}

internal sealed class FiresItself() : EpisodicAdapter("FiresItself")
{
    private Probe? _probe;

    public override IEpisodeListener Wrap(Probe probe) => base.Wrap(_probe = probe);

    public override void Train(EpisodicTrainer trainer, IReadOnlyList<IEpisodeListener> callbacks, Run run)
    {
        _probe?.Hear(Hook.TrainingStart);
        base.Train(trainer, callbacks, run);
    }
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
