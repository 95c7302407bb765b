namespace RlReference;

/// <summary>Where a trainer and its callbacks report.</summary>
public interface ITrainingLogger
{
    /// <summary>Takes values that were measured at one count of timesteps.</summary>
    void Record(long timesteps, IReadOnlyDictionary<string, double> values);

    /// <summary>Takes a problem that does not end the run.</summary>
    void Warn(string message);
}

/// <summary>Writes a line for each report, the same in every culture.</summary>
public sealed class TextLogger(TextWriter writer) : ITrainingLogger
{
    public void Record(long timesteps, IReadOnlyDictionary<string, double> values)
    {
        var pairs = values.Select(pair => FormattableString.Invariant($"{pair.Key}={pair.Value:0.###}"));
        writer.WriteLine(FormattableString.Invariant($"timesteps={timesteps} {string.Join(' ', pairs)}"));
    }

    public void Warn(string message) => writer.WriteLine($"warning: {message}");
}
