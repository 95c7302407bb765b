namespace RlReference.Demo;

/// <summary>A grid of 4 x 12 cells, to be crossed from the bottom left to the bottom right.</summary>
/// <remarks>
/// A step costs 1. The bottom cells in between are a cliff, which costs 100 and leads back to the start.
/// The observation marks the present cell.
/// </remarks>
internal sealed class CliffWalk : IEnvironment
{
    /// <summary>The return of the shortest way: up, 11 steps along the edge, and down.</summary>
    public const double BestReturn = -13;

    private const int Rows = 4;
    private const int Columns = 12;
    private const int MaxSteps = 100;
    private static readonly (int Down, int Right)[] Moves = [(-1, 0), (0, 1), (1, 0), (0, -1)];

    private int _row;
    private int _column;
    private int _steps;

    public int ObservationSize => Rows * Columns;

    public int ActionCount => Moves.Length;

    public float[] Reset()
    {
        (_row, _column, _steps) = (Rows - 1, 0, 0);
        return Observe();
    }

    public StepResult Step(int action)
    {
        _row = Math.Clamp(_row + Moves[action].Down, 0, Rows - 1);
        _column = Math.Clamp(_column + Moves[action].Right, 0, Columns - 1);
        var fell = _row == Rows - 1 && _column is > 0 and < Columns - 1;
        _column = fell ? 0 : _column;
        var arrived = (_row, _column) == (Rows - 1, Columns - 1);
        return new StepResult(Observe(), fell ? -100 : -1, arrived, Truncated: ++_steps >= MaxSteps && !arrived);
    }

    private float[] Observe()
    {
        var observation = new float[ObservationSize];
        observation[_row * Columns + _column] = 1;
        return observation;
    }
}
