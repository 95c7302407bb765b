using System.Globalization;
using RlReference;
using RlReference.Demo;

const string Usage = "Learns the shortest way along a cliff.\n"
    + "usage: RlReference.Demo [--seed N] [--budget N] [--load FILE] [--save FILE]";

Dictionary<string, string?> options = new() { ["--seed"] = "0", ["--budget"] = "10000", ["--load"] = null, ["--save"] = null };
var understood = args.Length % 2 == 0 && args.Chunk(2).All(pair => options.ContainsKey(pair[0]) && pair[1] != "");
foreach (var pair in understood ? args.Chunk(2) : [])
{
    options[pair[0]] = pair[1];
}

if (!understood || Number("--seed") is not { } seed || Number("--budget") is not { } budget)
{
    Console.Error.WriteLine(Usage);
    return 2;
}

using var cancellation = new CancellationTokenSource();
Console.CancelKeyPress += (_, press) =>
{
    press.Cancel = true; // End the run in good order, so that it can still be saved.
    cancellation.Cancel();
};

var trainer = new Trainer([new CliffWalk()], new TrainerOptions { Seed = seed, Logger = new TextLogger(Console.Out) });
var evaluator = new Evaluator(
    new CliffWalk(),
    interval: 200,
    new EvaluatorOptions { Episodes = 1, AfterEvaluation = new StopOnReturn(CliffWalk.BestReturn) });
try
{
    if (options["--load"] is { } source)
    {
        trainer.Restore(Checkpoint.Read(source));
    }

    var outcome = trainer.Learn(budget, evaluator, cancellation.Token);
    if (options["--save"] is { } destination)
    {
        trainer.Capture().Write(destination);
    }

    Console.WriteLine(outcome switch
    {
        RunOutcome.Stopped => "Found the shortest way.",
        RunOutcome.Cancelled => "Cancelled.",
        _ => "The budget is used.",
    });
    return 0;
}
catch (Exception error) when (error is IOException or InvalidDataException or UnauthorizedAccessException)
{
    Console.Error.WriteLine($"error: {error.Message}");
    return 1;
}

int? Number(string option) =>
    int.TryParse(options[option], NumberStyles.None, CultureInfo.InvariantCulture, out var number) ? number : null;
