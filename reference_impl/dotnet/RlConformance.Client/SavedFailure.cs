using System.Text.Json;

namespace RlConformance;

/// <summary>A file of <c>pytest --rl-save</c>: each message of a failure's smallest case.</summary>
internal sealed record SavedFailure
{
    private const string Flag = "--rl-load";
    private const int KnownFormat = 1;
    private const long MaxBytes = 200_000_000;
    private const string Fix = "name a file that pytest has written with --rl-save=FOLDER.";

    public required string Contract { get; init; }

    public required string Rule { get; init; }

    public required string Case { get; init; }

    public required string Problem { get; init; }

    /// <summary>The pytest command that judges this case.</summary>
    public required string Replay { get; init; }

    /// <summary>The index of the offending message.</summary>
    public required int Marked { get; init; }

    public required SavedMessage[] Messages { get; init; }

    /// <summary>The failure that the program's arguments name, if they do.</summary>
    public static SavedFailure? NamedBy(string[] arguments)
    {
        var words = arguments.SelectMany(word => word.StartsWith($"{Flag}=", StringComparison.Ordinal) ? word.Split('=', 2) : [word]);
        return words.SkipWhile(word => word != Flag).ToArray() switch
        {
            [] => null,
            [_, { Length: > 0 } path, ..] => Read(path),
            _ => throw new AdapterException($"{Flag} has no file.", Fix),
        };
    }

    private static SavedFailure Read(string path)
    {
        try
        {
            if (new FileInfo(path).Length > MaxBytes)
            {
                throw new AdapterException($"{path} is larger than the limit of {MaxBytes} bytes.", Fix);
            }

            using var file = JsonDocument.Parse(File.ReadAllText(path));
            if (Json.Read<Version>(file.RootElement).Format is var format and > KnownFormat)
            {
                throw new AdapterException(
                    $"{path} has format {format}, and this client reads format {KnownFormat}.",
                    "take RlConformance.Client from the release of the suite that wrote it.");
            }

            var failure = Json.Read<SavedFailure>(file.RootElement);
            return failure.IsWhole() ? failure : throw new JsonException("Its messages are not those of one scenario.");
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            throw new AdapterException($"Cannot read {path}: {error.Message}", Fix);
        }
        catch (JsonException error)
        {
            throw new AdapterException($"{path} is damaged, or is no saved failure: {error.Message}", Fix);
        }
    }

    private bool IsWhole() =>
        Messages is [{ Sender: "suite", Type: "play" }, .., { Sender: "port", Type: "done" }]
        && Messages.All(message => message is { Sender: "suite" or "port", Type: not null })
        && Messages.ElementAtOrDefault(Marked) is { Sender: "port" };

    private sealed record Version
    {
        public required int Format { get; init; }
    }
}

internal sealed record SavedMessage(string Sender, JsonElement Body)
{
    public string? Type =>
        Body.ValueKind == JsonValueKind.Object && Body.TryGetProperty("type", out var type) ? type.ToString() : null;
}
