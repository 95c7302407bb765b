using System.Collections;

namespace RlReference;

/// <summary>The latest transitions, oldest first.</summary>
public sealed class ReplayMemory : IReadOnlyList<Transition>
{
    private readonly List<Transition> _ring = [];
    private readonly int _capacity;
    private int _oldest;

    internal ReplayMemory(int capacity) => _capacity = capacity;

    public int Count => _ring.Count;

    public Transition this[int index] =>
        (uint)index < Count ? _ring[(_oldest + index) % Count] : throw new ArgumentOutOfRangeException(nameof(index));

    public IEnumerator<Transition> GetEnumerator() => Enumerable.Range(0, Count).Select(index => this[index]).GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    internal void Add(Transition transition)
    {
        if (Count < _capacity)
        {
            _ring.Add(transition);
        }
        else
        {
            _ring[_oldest] = transition;
            _oldest = (_oldest + 1) % _capacity;
        }
    }

    internal void Clear()
    {
        _ring.Clear();
        _oldest = 0;
    }
}
