using System.Diagnostics;

namespace RlConformance;

/// <summary>Finds the framework's line behind a call, so that a failure can say where to look.</summary>
internal sealed class Locator
{
    private readonly HashSet<Type> _glue = [];
    private Type? _trainer;

    /// <summary>Marks the adapter, or one of its native callbacks, as no part of the framework.</summary>
    public void AddGlue(object part)
    {
        // A callback's base class is the framework's; an adapter's is not.
        for (var type = part.GetType(); type is not null; type = part is Adapter ? type.BaseType : null)
        {
            _glue.Add(type);
        }
    }

    public void SetTrainer(object trainer) => _trainer = trainer.GetType();

    /// <summary>The innermost line of the trainer on the stack; failing that, of the framework.</summary>
    public string? Here()
    {
        var frames = FrameworkFrames(new StackTrace(fNeedFileInfo: true));
        return Describe(frames.Find(frame => Owner(frame)!.IsAssignableFrom(_trainer)) ?? frames.FirstOrDefault());
    }

    /// <summary>The framework's line that an exception came from.</summary>
    public string? Origin(Exception error) =>
        Describe(FrameworkFrames(new StackTrace(error, fNeedFileInfo: true)).FirstOrDefault());

    private List<StackFrame> FrameworkFrames(StackTrace stack) =>
    [
        .. stack.GetFrames()
            .TakeWhile(frame => Owner(frame) != typeof(Player<,>))
            .Where(frame => frame.GetFileName() is not null && Owner(frame) is { } owner && !IsGlue(owner)),
    ];

    private bool IsGlue(Type type) => type.Namespace == typeof(Locator).Namespace || _glue.Contains(type);

    /// <summary>The class in whose source a frame lies. Lambdas and iterators compile to nested classes.</summary>
    private static Type? Owner(StackFrame frame)
    {
        var type = frame.GetMethod()?.DeclaringType;
        while (type is { DeclaringType: { } outer } && type.Name.StartsWith('<'))
        {
            type = outer;
        }

        return type;
    }

    private static string? Describe(StackFrame? frame)
    {
        if (frame?.GetFileName() is not { } file)
        {
            return null;
        }

        var nearby = Path.GetRelativePath(Environment.CurrentDirectory, file);
        var shown = nearby.StartsWith("..", StringComparison.Ordinal) ? file : nearby;
        return FormattableString.Invariant($"{shown.Replace('\\', '/')}:{frame.GetFileLineNumber()}");
    }
}
