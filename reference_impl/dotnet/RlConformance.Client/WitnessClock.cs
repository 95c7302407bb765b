namespace RlConformance;

/// <summary>Time that passes only with training steps and between runs, so that a log's rates can be judged.</summary>
internal sealed class WitnessClock : TimeProvider
{
    private const long StepTicks = TimeSpan.TicksPerSecond / 4;
    private const long PauseTicks = TimeSpan.TicksPerSecond * 16;

    // It starts at the real time, so that code which mixes the two clocks still gets sane numbers.
    private long _ticks = DateTimeOffset.UtcNow.UtcTicks / TimeSpan.TicksPerSecond * TimeSpan.TicksPerSecond;

    public override long TimestampFrequency => TimeSpan.TicksPerSecond;

    public override long GetTimestamp() => Interlocked.Read(ref _ticks);

    public override DateTimeOffset GetUtcNow() => new(GetTimestamp(), TimeSpan.Zero);

    /// <summary>A training env makes a transition.</summary>
    public void Step() => Interlocked.Add(ref _ticks, StepTicks);

    /// <summary>Lets time pass before a run, so that a start which an earlier run has left shows.</summary>
    public void Pause() => Interlocked.Add(ref _ticks, PauseTicks);
}
