namespace RlReference;

/// <summary>The SplitMix64 generator. Unlike <see cref="Random"/>, its state can go into a checkpoint.</summary>
internal sealed class SplitMix(ulong seed)
{
    public ulong State { get; set; } = seed;

    /// <summary>At least 0, and below 1.</summary>
    public double NextDouble()
    {
        unchecked
        {
            var bits = State += 0x9E3779B97F4A7C15;
            bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
            bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
            return ((bits ^ (bits >> 31)) >> 11) / (double)(1UL << 53);
        }
    }

    /// <summary>At least 0, and below <paramref name="count"/>.</summary>
    public int Next(int count) => (int)(NextDouble() * count);
}
