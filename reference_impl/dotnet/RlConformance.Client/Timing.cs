using System.Diagnostics;

namespace RlConformance;

internal sealed record Measure(string Variant, string Workload, int Callbacks, int Steps);

internal sealed record Measured(double? Seconds = null, long? KeptBytes = null, int? StepsPerHook = null)
{
    public string Type => "measured";
}

/// <summary>Runs one round of a benchmark at a time. What it has set up, it keeps for the next rounds.</summary>
internal sealed class Timing<TCallback>(Benchmark<TCallback> benchmark)
    where TCallback : class
{
    private const int ListLength = 10;
    private const int StepsPerUpdate = 8;

    // The runtime optimises a method in the background, in stages, and only after it has run for a while.
    private static readonly TimeSpan WarmUp = TimeSpan.FromSeconds(0.6);

    private readonly Dictionary<(string Workload, int Callbacks), Action?> _subjects = [];
    private readonly HashSet<string> _warm = [];

    public Measured Measure(Measure request)
    {
        if (request.Workload == "memory")
        {
            return Weigh(benchmark.Step(Callbacks(request.Callbacks)), request.Steps);
        }

        var clock = Stopwatch.StartNew();
        var measured = Time(request);
        if (measured.Seconds is not null && _warm.Add(request.Workload))
        {
            while (clock.Elapsed < WarmUp)
            {
                measured = Time(request);
            }
        }

        return measured;
    }

    private static double Seconds(Action subject, int times)
    {
        var start = Stopwatch.GetTimestamp();
        for (var done = 0; done < times; done++)
        {
            subject();
        }

        return (double)(Stopwatch.GetTimestamp() - start) / Stopwatch.Frequency;
    }

    private static Measured Weigh(Action step, int steps)
    {
        step(); // What the first step sets up is no leak.
        var before = GC.GetTotalMemory(forceFullCollection: true);
        Seconds(step, steps);
        var after = GC.GetTotalMemory(forceFullCollection: true);
        GC.KeepAlive(step);
        return new(KeptBytes: Math.Max(0, after - before));
    }

    private static Action BareLoop(int count)
    {
        Action[] methods = [.. Enumerable.Range(0, count).Select(_ => (Action)new Bare().Hook)];
        return () =>
        {
            foreach (var method in methods)
            {
                method();
            }
        };
    }

    private Measured Time(Measure request)
    {
        var (_, workload, count, steps) = request;
        if (workload == "training")
        {
            var updates = (steps + StepsPerUpdate - 1) / StepsPerUpdate;
            return benchmark.Training(Callbacks(count), steps, updates) is { } run
                ? new(Seconds(run, 1) / steps, StepsPerHook: benchmark.StepsPerHook(steps))
                : new();
        }

        if (!_subjects.TryGetValue((workload, count), out var subject))
        {
            subject = _subjects[(workload, count)] = Subject(workload, count);
        }

        if (subject is null)
        {
            return new();
        }

        Seconds(subject, (steps / 8) + 1); // The caches went cold while this process waited.
        return new(Seconds(subject, steps) / steps);
    }

    private Action? Subject(string workload, int count) => workload switch
    {
        "bare" => BareLoop(count),
        "step" => benchmark.Step(Callbacks(count)),
        "nested" when benchmark.WrapList([]) is not null =>
            benchmark.Step([ListOf([ListOf([.. Callbacks(count).Chunk(ListLength).Select(ListOf)])])]),
        "idle" when benchmark.NewIdleCallback() is not null =>
            benchmark.Step([.. Enumerable.Range(0, count).Select(_ => benchmark.NewIdleCallback()!)]),
        "loss" => benchmark.Loss([.. Enumerable.Range(0, count).Select(number => $"term_{number}")]),
        _ => null,
    };

    private TCallback[] Callbacks(int count) => [.. Enumerable.Range(0, count).Select(_ => benchmark.NewCallback())];

    private TCallback ListOf(TCallback[] children) => benchmark.WrapList(children)!;
}

internal sealed class Bare
{
    public void Hook()
    {
    }
}
