namespace RlReference;

/// <summary>Saves at the end of each iteration that reaches or passes a multiple of the interval.</summary>
/// <remarks>No rollout is half collected then. Files are named <c>checkpoint-TIMESTEPS.json</c>.</remarks>
public class Checkpointer : PeriodicTrigger
{
    private readonly string _folder;
    private readonly int _keep;
    private readonly List<string> _paths = [];

    /// <param name="folder">Where the files go.</param>
    /// <param name="interval">Timesteps between checkpoints.</param>
    /// <param name="keep">How many of the files that this object wrote to keep.</param>
    public Checkpointer(string folder, long interval, int keep = int.MaxValue)
        : base(interval)
    {
        ArgumentException.ThrowIfNullOrEmpty(folder);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(keep);
        (_folder, _keep) = (folder, keep);
    }

    /// <summary>The files written and kept, oldest first.</summary>
    public IReadOnlyList<string> Paths => _paths;

    public override void OnSetup()
    {
        if (Parent is not null)
        {
            throw new InvalidOperationException("A Checkpointer keeps its own time. Pass it to Learn, not to a trigger.");
        }
    }

    public override void OnIterationEnd()
    {
        if (IsDue())
        {
            Trainer.Defer(Save);
        }
    }

    /// <summary>Writes the new file, and only then deletes old ones.</summary>
    protected virtual void Save()
    {
        var path = Path.Combine(_folder, FormattableString.Invariant($"checkpoint-{Trainer.Timesteps}.json"));
        Trainer.Capture().Write(path);
        _paths.Remove(path);
        _paths.Add(path);
        while (_paths.Count > _keep)
        {
            File.Delete(_paths[0]);
            _paths.RemoveAt(0);
        }
    }
}
