using System.Text.Json;
using RlConformance;

namespace Peers;

/// <summary>Learns from a dataset in epochs, saves only its model, and restores that once it trains.</summary>
/// <param name="rows">The dataset.</param>
/// <param name="updates">Updates in one epoch.</param>
/// <param name="fault">The mistake to make, if it names one.</param>
internal sealed class OfflineTrainer(IReadOnlyList<DatasetRow> rows, int updates, string fault)
{
    public event Action? Updating;

    /// <summary>Hears each hook. At the end of an epoch, anything but true stops the run.</summary>
    public Func<Hook, bool?>? Listener { get; init; }

    public (string Path, int Period)? Saves { get; init; }

    public string? ResumeFrom { get; set; }

    public double Weight { get; private set; }

    public int Epoch { get; private set; }

    public int Updates { get; private set; }

    public DatasetRow Row => rows[Updates % rows.Count];

    public void Fit(int epochs)
    {
        if (ResumeFrom is not null && fault != "NeverRestores")
        {
            Weight = JsonSerializer.Deserialize<double>(File.ReadAllText(ResumeFrom));
        }

        ResumeFrom = null;
        Tell(Hook.TrainingStart);
        try
        {
            var goOn = true;
            for (var left = epochs; left > 0 && goOn; left--)
            {
                goOn = RunEpoch();
            }
        }
        catch (Exception)
        {
            Tell(Hook.Exception);
            throw;
        }

        Tell(Hook.TrainingEnd);
    }

    private bool RunEpoch()
    {
        Tell(Hook.EpochStart);
        for (var done = 0; done < updates; done++)
        {
            Updating?.Invoke();
            (Weight, Updates) = (Weight + 1, Updates + 1);
            Tell(Hook.TrainStep);
        }

        var goOn = Tell(Hook.EpochEnd);
        Epoch++;
        if (Saves is var (path, period) && Epoch % period == 0)
        {
            File.WriteAllText(path, JsonSerializer.Serialize(Weight));
        }

        return goOn;
    }

    private bool Tell(Hook hook) => Listener is null || (Listener(hook) ?? fault == "NullGoesOn");
}

internal sealed class OfflineAdapter(string name) : Adapter<OfflineTrainer, Func<Hook, bool?>>
{
    private static readonly Value[] Counters = [Value.Epoch, Value.Updates];

    private OfflineTrainer? _trainer;

    public static Adapter[] All =>
        [new OfflineAdapter("Offline"), new OfflineAdapter("NeverRestores"), new OfflineAdapter("NullGoesOn")];

    public override Profile Profile => new(name)
    {
        Hooks = new()
        {
            [Hook.TrainingStart] = Counters,
            [Hook.EpochStart] = Counters,
            [Hook.TrainStep] = [.. Counters, Value.Batch],
            [Hook.EpochEnd] = Counters,
            [Hook.Exception] = [],
            [Hook.TrainingEnd] = [],
        },
        Features = [Feature.Continue, Feature.Weights, Feature.Updates, Feature.Checkpoints, Feature.Load],
        Settings = [TrainerSetting.Checkpoints],
        Dialect = new()
        {
            Learns = LearningTime.Offline,
            BudgetUnit = CountUnit.Epochs,
            Budget = BudgetRule.Exact,
            StopHook = Hook.EpochEnd,
            NoneMeans = NullResult.Stop,
            LoadCounters = LoadedCounters.Zeroed,
            Checkpoints = new() { Unit = PeriodUnit.Epochs, Rule = PeriodRule.Modulo },
        },
        Limits = new() { MaxEnvs = 1, MaxCallbacks = 1, MaxEpoch = 3 },
    };

    public override Func<Hook, bool?> Wrap(Probe probe) => hook => probe.Hear(hook, new View
    {
        Epoch = _trainer!.Epoch,
        Updates = _trainer.Updates,
        Batch = [new BatchEntry(_trainer.Row.Observation, _trainer.Row.Step.Observation)],
    }).Result;

    public override Func<Hook, bool?>? Checkpoint(Rig rig, CheckpointNode node)
    {
        rig.WatchCheckpoints(() => Directory.GetFiles(rig.Folder));
        return null;
    }

    public override OfflineTrainer Build(Rig rig, IReadOnlyList<Func<Hook, bool?>> callbacks)
    {
        var trainer = new OfflineTrainer(rig.Dataset(), rig.Scenario.Epoch * rig.Scenario.Updates, name)
        {
            Listener = callbacks.SingleOrDefault(),
            Saves = rig.Scenario.Checkpoint is { } node ? (Path.Combine(rig.Folder, "model.json"), node.Period) : null,
        };
        trainer.Updating += () => rig.NoteUpdate();
        rig.WatchWeights(() => [trainer.Weight]);
        return _trainer = trainer;
    }

    public override OfflineTrainer Load(Rig rig, IReadOnlyList<Func<Hook, bool?>> callbacks, string path)
    {
        var trainer = Build(rig, callbacks);
        trainer.ResumeFrom = path;
        return trainer;
    }

    public override void Train(OfflineTrainer trainer, IReadOnlyList<Func<Hook, bool?>> callbacks, Run run) =>
        trainer.Fit(run.Budget);
}
