using System.Text.Json.Nodes;
using RlReference;

namespace Peers;

/// <summary>What the reference library promises beyond the contracts. Each check prints what happened.</summary>
internal static class LibraryChecks
{
    public static int Run(string name, string folder)
    {
        try
        {
            Console.WriteLine(Check(name, folder));
        }
        catch (Exception error)
        {
            Console.WriteLine($"{error.GetType().Name}: {error.Message}");
        }

        return 0;
    }

    private static object Check(string name, string folder)
    {
        var trainer = new Trainer([new Line()], new TrainerOptions { Logger = new TextLogger(Console.Out) });
        using var source = new CancellationTokenSource();
        switch (name)
        {
            case "cancelled-before":
                source.Cancel();
                return $"{trainer.Learn(8, null, source.Token)} at {trainer.Timesteps}";
            case "cancelled-in-update":
                trainer.Learners[0].Optimizer.Stepping += _ => source.Cancel();
                return $"{trainer.Learn(8, null, source.Token)} after {trainer.Updates} update";
            case "listed-twice":
                var twice = new OnEachStep(() => { });
                return trainer.Learn(8, new CallbackList(twice, new EveryNTimesteps(2, twice)));
            case "reentered":
                return trainer.Learn(8, new OnEachStep(() => trainer.Learn(1)));
            case "shared-env":
                return trainer.Learn(8, new Evaluator(trainer.Envs[0], 2));
            case "broken-gradient":
                return trainer.Learn(8, new BrokenGradient());
            case "unclaimed-state":
                trainer.Learn(4, new OnEachStep(() => { }));
                trainer.Restore(trainer.Capture());
                return trainer.Learn(4);
            case "keeps-newest":
                trainer.Learn(16, new Checkpointer(folder, 4, keep: 2));
                return string.Join(' ', Directory.GetFiles(folder).Select(Path.GetFileName).Order(StringComparer.Ordinal));
            case "memory-is-bounded":
                var small = new Trainer([new Line()], new TrainerOptions { MemorySize = 3 });
                small.Learn(8);
                return string.Join(' ', small.Learners[0].Memory.Select(step => step.NextObservation[0]));
            default:
                throw new ArgumentException($"There is no check {name}.");
        }
    }

    /// <summary>Counts its steps, in one buffer that it reuses.</summary>
    private sealed class Line : IEnvironment
    {
        private readonly float[] _buffer = [0];

        public int ObservationSize => 1;

        public int ActionCount => 2;

        public float[] Reset() => _buffer;

        public StepResult Step(int action) => new(_buffer, action, Terminated: ++_buffer[0] % 3 == 0, Truncated: false);
    }

    private sealed class OnEachStep(Action action) : Callback
    {
        public override JsonNode? OnStateSave() => 1;

        protected override Vote OnStep()
        {
            action();
            return Vote.Continue;
        }
    }

    private sealed class BrokenGradient : Callback
    {
        public override IReadOnlyDictionary<string, LossTerm> OnTrainStep(string group, IReadOnlyList<Transition> minibatch) =>
            new Dictionary<string, LossTerm> { ["penalty"] = new(1, [double.NaN, 0]) };
    }
}
