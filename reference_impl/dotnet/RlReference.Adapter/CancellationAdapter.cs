using RlConformance;

namespace RlReference.Conformance;

/// <summary>The reference library, stopped through its cancellation token.</summary>
public class CancellationAdapter : ReferenceAdapter
{
    private CancellationTokenSource? _source;

    public override Profile Profile => base.Profile with
    {
        Name = "Cancellation",
        Dialect = base.Profile.Dialect with { StopChannel = StopChannel.Flag },
    };

    protected override Vote AskToStop()
    {
        _source?.Cancel();
        return Vote.Continue;
    }

    protected override void Learn(Trainer trainer, long budget, Callback callback)
    {
        using var source = _source = new CancellationTokenSource();
        trainer.Learn(budget, callback, source.Token);
    }
}
