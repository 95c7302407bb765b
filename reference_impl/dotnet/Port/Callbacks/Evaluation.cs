namespace Port;

// evaluation: play episodes in an env of their own, without disturbing the training.
public sealed partial class Evaluator(IEnvironment env, long period, int episodes, Callback? onBest, Callback? after)
    : Trigger(period, onBest, after)
{
    public int Episodes => episodes;

    public Callback? OnBest { get; } = onBest;

    public Callback? After { get; } = after;

    // TODO: play all of Episodes, with Trainer.Learner.IsTraining off for that time.
    // TODO: pass the mean return to Trainer.LogScore, and send out OnEvaluationEnd through Trainer.Defer.
    protected override bool OnStep() => !IsDue() || FireChildren(PlayEpisode().Sum());

    private List<double> PlayEpisode()
    {
        List<double> rewards = [];
        env.Reset();
        for (var done = false; !done;)
        {
            var step = env.Step(Trainer.Learner.Act(env));
            rewards.Add(step.Reward);
            done = step.Terminated || step.Truncated;
        }

        return rewards;
    }
}
