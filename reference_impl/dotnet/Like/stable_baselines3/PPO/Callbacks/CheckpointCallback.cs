namespace Port;

/// <summary>Saves the model in each saveFreq-th call, to a file that is named after the timesteps.</summary>
public sealed class CheckpointCallback(long saveFreq, string folder) : BaseCallback
{
    protected override bool OnStepCore()
    {
        // TODO: save in each such call, and not only in the first.
        if (NCalls == saveFreq)
        {
            Model.Save(Path.Combine(folder, $"rl_model_{NumTimesteps}_steps.json"));
        }

        return true;
    }
}
