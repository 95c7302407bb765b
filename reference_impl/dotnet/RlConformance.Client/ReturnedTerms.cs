namespace RlConformance;

/// <summary>Keeps what the probes returned from their train steps in one run.</summary>
internal sealed class ReturnedTerms
{
    private readonly Dictionary<string, int> _calls = [];
    private readonly Dictionary<string, object> _reused = [];
    private readonly List<(string Probe, int Call, Func<IReadOnlyDictionary<string, double>> Read)> _returned = [];

    public TTerms? Make<TTerms>(
        ProbeNode probe,
        IReadOnlyList<Term> terms,
        Func<IReadOnlyList<Term>, TTerms> make,
        Func<TTerms, IReadOnlyDictionary<string, double>> read)
        where TTerms : class
    {
        lock (_returned)
        {
            var call = _calls[probe.Name] = _calls.GetValueOrDefault(probe.Name) + 1;
            if (terms.Count == 0)
            {
                return null;
            }

            if (_reused.TryGetValue(probe.Name, out var earlier))
            {
                return (TTerms)earlier;
            }

            var native = make(terms);
            if (probe.ReusesTerms)
            {
                _reused[probe.Name] = native;
            }

            _returned.Add((probe.Name, call, () => read(native)));
            return native;
        }
    }

    /// <summary>What each returned object holds now. All are then forgotten.</summary>
    public List<(string Probe, int Call, IReadOnlyDictionary<string, double> Terms)> Reread()
    {
        lock (_returned)
        {
            var now = _returned.ConvertAll(entry => (entry.Probe, entry.Call, entry.Read()));
            _returned.Clear();
            _reused.Clear();
            _calls.Clear();
            return now;
        }
    }
}
