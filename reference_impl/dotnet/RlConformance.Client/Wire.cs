using System.Text;
using System.Text.Json;

namespace RlConformance;

/// <summary>The line to the suite, or to what stands in for it.</summary>
internal abstract class Wire
{
    private long _calls;

    /// <summary>Text from a file, without the control characters that a terminal would obey.</summary>
    public static string Harmless(string? text) => string.Concat((text ?? "").Select(letter => char.IsControl(letter) ? '?' : letter));

    /// <summary>Sends a message that needs no answer.</summary>
    public void Send(object body) => Write(id: null, body);

    /// <summary>Sends a call and waits for its answer. The stage's lock keeps threads apart.</summary>
    public JsonElement Ask(object body)
    {
        Write(_calls++, body);
        if (Receive() is not { } answer)
        {
            // The suite has gone. An exception could be swallowed by the framework, which would run on.
            Environment.Exit(0);
            throw new HaltedException();
        }

        return answer;
    }

    /// <summary>Reads a message of the suite's. A failure to do so must not pass for a crash of the framework.</summary>
    public T Read<T>(JsonElement body)
    {
        try
        {
            return Json.Read<T>(body);
        }
        catch (Exception error) when (error is JsonException or KeyNotFoundException or InvalidOperationException)
        {
            throw Unreadable(error);
        }
    }

    /// <summary>The body of the suite's next message; null when there are no more.</summary>
    public abstract JsonElement? Receive();

    protected abstract void Write(long? id, object body);

    protected abstract AdapterException Unreadable(Exception error);
}

/// <summary>One JSON message a line, on standard input and output.</summary>
internal sealed class ConsoleWire : Wire
{
    private const int Version = 1;

    // Raw streams: the console's own writer may add a BOM, or use the terminal's code page.
    private readonly Stream _output = Console.OpenStandardOutput();
    private readonly StreamReader _input = new(Console.OpenStandardInput(), Encoding.UTF8);

    /// <summary>Takes over the console, so that the framework can print and read freely.</summary>
    public ConsoleWire()
    {
        Console.SetError(new StreamWriter(Console.OpenStandardError()) { AutoFlush = true }); // The suite reads UTF-8.
        Console.SetOut(Console.Error);
        Console.SetIn(TextReader.Null);
    }

    public override JsonElement? Receive()
    {
        if (_input.ReadLine() is not { } line)
        {
            return null;
        }

        using var message = JsonDocument.Parse(line);
        return message.RootElement.GetProperty("body").Clone();
    }

    protected override void Write(long? id, object body)
    {
        _output.Write([.. JsonSerializer.SerializeToUtf8Bytes(new { rlc = Version, id, body }, Json.Options), (byte)'\n']);
        _output.Flush();
    }

    protected override AdapterException Unreadable(Exception error) => new(
        $"The .NET client cannot read the suite's message: {error.Message}",
        "take RlConformance.Client from this version of the suite: rl-conformance init dotnet NEW_FOLDER.");
}

/// <summary>What a probe or an env throws when the scenario says so. Let it pass.</summary>
internal sealed class ScriptedException() : Exception("Thrown on purpose by the conformance suite.");

/// <summary>Unwinds a runaway, or a scenario that cannot go on.</summary>
internal sealed class HaltedException() : Exception("The conformance suite has ended this scenario.");

/// <summary>The adapter cannot work. That is an error, and no verdict on the framework.</summary>
internal sealed class AdapterException(string cause, string fix) : Exception(cause)
{
    public string Fix { get; } = fix;
}
