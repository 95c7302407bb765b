using System.Collections.ObjectModel;

namespace RlReference;

/// <summary>A term of the loss.</summary>
/// <param name="Value">What is reported.</param>
/// <param name="Gradient">Its derivative by each of the policy's weights. Without one, the term is only reported.</param>
public sealed record LossTerm(double Value, IReadOnlyList<double>? Gradient = null);

/// <summary>One group's round of updates.</summary>
/// <param name="Group">The group's name.</param>
/// <param name="Steps">For each update, the algorithm's terms and the callbacks'.</param>
/// <param name="Summary">Each term's mean over the updates that had it.</param>
public sealed record TrainRound(
    string Group, IReadOnlyList<IReadOnlyDictionary<string, double>> Steps, IReadOnlyDictionary<string, double> Summary);

internal static class Losses
{
    private const string CallbackPrefix = "callback/";

    public static IReadOnlyDictionary<string, LossTerm> None => ReadOnlyDictionary<string, LossTerm>.Empty;

    /// <summary>Keeps every term: a callback's gets a prefix if the algorithm uses its name.</summary>
    public static Dictionary<string, LossTerm> Join(
        IReadOnlyDictionary<string, LossTerm> own, IReadOnlyDictionary<string, LossTerm>? added)
    {
        added ??= None;
        var joined = own.ToDictionary();
        foreach (var (key, term) in added)
        {
            var free = key;
            while (joined.ContainsKey(free) || (free != key && added.ContainsKey(free)))
            {
                free = CallbackPrefix + free;
            }

            joined[free] = term;
        }

        return joined;
    }

    /// <summary>The sum of the terms' gradients.</summary>
    public static double[] Gradient(IReadOnlyDictionary<string, LossTerm> terms, int weights)
    {
        var sum = new double[weights];
        foreach (var (key, term) in terms)
        {
            if (term.Gradient is not { } gradient)
            {
                continue;
            }

            if (gradient.Count != weights || !gradient.All(double.IsFinite))
            {
                throw new InvalidOperationException(
                    $"The gradient of the loss term \"{key}\" must be {weights} finite numbers. "
                    + "To report the term only, give it none.");
            }

            for (var i = 0; i < weights; i++)
            {
                sum[i] += gradient[i];
            }
        }

        return sum;
    }

    public static Dictionary<string, double> Mean(IEnumerable<IReadOnlyDictionary<string, double>> steps) => steps
        .SelectMany(terms => terms)
        .GroupBy(term => term.Key, term => term.Value)
        .ToDictionary(values => values.Key, values => values.Average());
}
