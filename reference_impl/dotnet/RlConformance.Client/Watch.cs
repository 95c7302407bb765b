using System.Runtime.InteropServices;

namespace RlConformance;

/// <summary>Looks at weights, mode and checkpoints before each message, and reports what has changed.</summary>
internal sealed class Watch(Wire wire)
{
    private bool _active; // Only while a trainer trains: a half-built one cannot be read.
    private bool _awaitsFirstUse; // Some frameworks restore a checkpoint only once they train.
    private string? _digest;
    private bool? _training;
    private string? _newest;
    private Dictionary<string, Fingerprint> _onDisk = [];

    public Func<IEnumerable<double>>? Weights { get; set; }

    public Func<IEnumerable<double>>? Optimizer { get; set; }

    public Func<bool>? IsTraining { get; set; }

    public Func<IEnumerable<string>>? Checkpoints { get; set; }

    /// <summary>The checkpoint that was written last, if it is still there.</summary>
    public string? NewestCheckpoint => Path.Exists(_newest) ? _newest : null;

    public void Begin(bool loaded)
    {
        _digest = Digest(Weights);
        (_active, _awaitsFirstUse) = (true, loaded);
        wire.Send(new { type = "ready", weights = _digest, optimizer = Digest(Optimizer) });
    }

    /// <summary>Takes a last look.</summary>
    /// <returns>The digest of the weights, if a trainer was being watched.</returns>
    public string? End(bool returned)
    {
        Look(isUse: returned);
        var digest = _active ? _digest : null;
        _active = false;
        return digest;
    }

    public void Look(bool isUse)
    {
        if (!_active)
        {
            return;
        }

        if (Digest(Weights) is { } digest && digest != _digest)
        {
            _digest = digest;
            wire.Send(new { type = "weights", digest });
        }

        if (IsTraining?.Invoke() is { } training && training != _training)
        {
            _training = training;
            wire.Send(new { type = "mode", training });
        }

        if (Checkpoints is not null)
        {
            LookAtDisk(Checkpoints());
        }

        if (isUse && _awaitsFirstUse)
        {
            _awaitsFirstUse = false;
            wire.Send(new { type = "first_use", weights = _digest, optimizer = Digest(Optimizer) });
        }
    }

    private void LookAtDisk(IEnumerable<string> paths)
    {
        var former = _onDisk;
        _onDisk = paths.Distinct().ToDictionary(path => path, Fingerprint.Of);
        foreach (var (path, _) in _onDisk.Except(former).OrderBy(entry => entry.Value.Written))
        {
            _newest = path;
            wire.Send(new { type = "saved", weights = _digest, optimizer = Digest(Optimizer) });
        }
    }

    private static string? Digest(Func<IEnumerable<double>>? numbers) =>
        numbers is null ? null : Digest(MemoryMarshal.AsBytes(numbers().ToArray().AsSpan()));

    // FNV-1a. It need only tell two states apart, and the runtime's hashes would load OpenSSL.
    private static string Digest(ReadOnlySpan<byte> bytes)
    {
        var hash = 14695981039346656037UL;
        foreach (var next in bytes)
        {
            hash = unchecked((hash ^ next) * 1099511628211UL);
        }

        return Convert.ToHexString(BitConverter.GetBytes(hash));
    }

    /// <summary>A file's clock is too coarse to tell two quick saves apart, so the content counts too.</summary>
    private readonly record struct Fingerprint(DateTime Written, string Content)
    {
        public static Fingerprint Of(string path)
        {
            var files = Directory.Exists(path) ? Directory.GetFiles(path, "*", SearchOption.AllDirectories) : [path];
            var content = files.Order(StringComparer.Ordinal).Select(file => Digest(File.ReadAllBytes(file)));
            return new(File.GetLastWriteTimeUtc(path), string.Concat(content));
        }
    }
}
