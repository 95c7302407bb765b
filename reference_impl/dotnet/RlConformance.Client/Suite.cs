using System.Text.Json;

namespace RlConformance;

/// <summary>The entry point of a program that <c>pytest --rl-conformance="exec:COMMAND"</c> runs.</summary>
public static class Suite
{
    /// <summary>Says hello, then plays scenarios until the suite is done.</summary>
    /// <param name="name">The framework's name.</param>
    /// <param name="version">Its version.</param>
    /// <param name="variants">An adapter for each variant, such as each algorithm.</param>
    /// <returns>The program's exit code.</returns>
    public static int Serve(string name, string version, params Adapter[] variants)
    {
        if (!Console.IsInputRedirected)
        {
            Console.Error.WriteLine("This program talks to pytest. Run: pytest --rl-conformance=\"exec:THIS COMMAND\"");
            return 2;
        }

        var wire = new Wire();
        try
        {
            var profiles = Array.ConvertAll(variants, adapter => adapter.Profile);
            wire.Send(new { type = "hello", name, version, variants = profiles, measures = true });
            Adapter Named(string variant) => variants[Array.FindIndex(profiles, profile => profile.Name == variant)];
            while (wire.Receive() is { } message)
            {
                if (Json.TypeOf(message) == "measure")
                {
                    var request = Json.Read<Measure>(message);
                    wire.Send(Named(request.Variant).Measure(request));
                    continue;
                }

                var play = Json.Read<Play>(message);
                Named(play.Variant).Play(new Stage(wire, play));
                wire.Send(new { type = "done" });
            }

            return 0;
        }
        catch (AdapterException error)
        {
            wire.Send(new { type = "fault", cause = error.Message, fix = error.Fix });
        }
        catch (JsonException error)
        {
            const string fix = "take RlConformance.Client from this version of the suite: rl-conformance init dotnet NEW_FOLDER.";
            wire.Send(new { type = "fault", cause = $"The .NET client cannot read the suite's message: {error.Message}", fix });
        }
        catch (Exception error)
        {
            const string cause = "The adapter threw outside a run.";
            wire.Send(new { type = "fault", cause, fix = "correct it there.", evidence = error.ToString() });
        }

        return 1;
    }
}

internal sealed record Play(string Variant, Scenario Scenario, string Scratch, bool Locate);
