namespace Port;

public static class Evaluation
{
    /// <summary>The return of each of these episodes, which the policy plays without exploring. The vector env holds one env.</summary>
    public static List<double> EvaluatePolicy(Policy policy, VecEnv env, int episodes)
    {
        List<double> returns = [];
        var (observations, total) = (env.Reset(), 0.0);
        while (returns.Count < episodes)
        {
            var step = env.Step(policy.Predict(observations, env.ActionCount, deterministic: true));
            (observations, total) = (step.Observations, total + step.Rewards[0]);
            if (step.Dones[0])
            {
                returns.Add(total);
                total = 0;
            }
        }

        return returns;
    }
}
