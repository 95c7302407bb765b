using RlConformance;

namespace Peers;

/// <summary>The shape of DeepSharp's trainer: two events, and a cancellation token that is read before each episode.</summary>
internal class EpisodicTrainer(WitnessEnv env)
{
    public event Action? EpisodeStarted;

    public event Action<int, double>? EpisodeEnded;

    public void Train(int budget, CancellationToken cancellation)
    {
        for (var steps = 0; steps < budget && !IsCancelled(cancellation);)
        {
            env.Reset();
            EpisodeStarted?.Invoke();
            var (length, total) = (0, 0.0);
            EnvStep step;
            do
            {
                step = env.Step(length++ % WitnessEnv.ActionCount);
                total += step.Reward;
            }
            while (!step.Terminated && !step.Truncated);
            steps += length;
            if (Reports(step))
            {
                EpisodeEnded?.Invoke(length, total);
            }
        }
    }

    protected virtual bool IsCancelled(CancellationToken cancellation) => cancellation.IsCancellationRequested;

    protected virtual bool Reports(EnvStep last) => true;
}

internal sealed class IgnoresToken(WitnessEnv env) : EpisodicTrainer(env)
{
    protected override bool IsCancelled(CancellationToken cancellation) => false;
}

internal sealed class MissesTruncation(WitnessEnv env) : EpisodicTrainer(env)
{
    protected override bool Reports(EnvStep last) => last.Terminated;
}

/// <summary>A callback here is just a pair of event handlers, so the probe itself stands for it.</summary>
internal class EpisodicAdapter(string name, Func<WitnessEnv, EpisodicTrainer> create) : Adapter<EpisodicTrainer, Probe>
{
    private CancellationTokenSource? _source;

    public static Adapter[] All =>
    [
        new EpisodicAdapter("Sound", env => new EpisodicTrainer(env)),
        new EpisodicAdapter("IgnoresToken", env => new IgnoresToken(env)),
        new EpisodicAdapter("MissesTruncation", env => new MissesTruncation(env)),
    ];

    public override Profile Profile => new(name)
    {
        Hooks = new() { [Hook.EpisodeStart] = [], [Hook.EpisodeEnd] = [Value.EpisodeLength, Value.EpisodeReturn] },
        Features = [Feature.Continue],
        Dialect = new()
        {
            Rollouts = RolloutLength.Variable,
            Autoreset = Autoreset.AfterHook,
            StopChannel = StopChannel.Flag,
            StopHook = Hook.EpisodeEnd,
        },
        Limits = new() { MaxEnvs = 1 },
    };

    public override Probe Wrap(Probe probe) => probe;

    public override EpisodicTrainer Build(Rig rig, IReadOnlyList<Probe> callbacks)
    {
        var trainer = create(rig.Env());
        foreach (var probe in callbacks)
        {
            trainer.EpisodeStarted += () => probe.Hear(Hook.EpisodeStart);
            trainer.EpisodeEnded += (length, total) =>
            {
                if (probe.Hear(Hook.EpisodeEnd, new View { EpisodeLength = length, EpisodeReturn = total }).Stop)
                {
                    _source?.Cancel();
                }
            };
        }

        return trainer;
    }

    public override void Train(EpisodicTrainer trainer, IReadOnlyList<Probe> callbacks, Run run)
    {
        using var source = _source = new CancellationTokenSource();
        trainer.Train(run.Budget, source.Token);
    }
}
