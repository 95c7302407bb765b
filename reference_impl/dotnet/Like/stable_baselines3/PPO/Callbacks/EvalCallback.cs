namespace Port;

/// <summary>Evaluates the policy in each evalFreq-th call, and fires one child on a new best and one after each evaluation.</summary>
public sealed class EvalCallback(VecEnv evalEnv, long evalFreq, int nEvalEpisodes, BaseCallback? onNewBest, BaseCallback? afterEval)
    : EventCallback(afterEval)
{
    public double LastMeanReward { get; private set; } = double.NegativeInfinity;

    public double BestMeanReward { get; private set; } = double.NegativeInfinity;

    protected override void InitCallbackCore()
    {
        Adopt(onNewBest);
        base.InitCallbackCore();
    }

    protected override bool OnStepCore()
    {
        if (NCalls % evalFreq != 0)
        {
            return true;
        }

        LastMeanReward = Evaluation.EvaluatePolicy(Model.Policy, evalEnv, nEvalEpisodes).Average();
        // TODO: log it as "eval/mean_reward", and dump that row under the present timesteps.
        // TODO: on a new best, keep it and fire onNewBest. Unless that asks to stop, fire the other child.
        return true;
    }
}
