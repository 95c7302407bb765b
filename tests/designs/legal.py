"""The legal designs of the test trainer, each with the arguments that make it so."""

from rl_conformance import Cadence, Hook

OFFLINE = {"learns": "offline", "budget_unit": "updates", "stop_hook": "train_step"}
AT_START = Cadence(unit="epochs", rule="modulo", at_start=True)

_UNITS = ("vector_steps", "episodes", "rollouts", "updates", "rounds")

DESIGNS = {
    "plain": {},
    "budget in vector steps": {"budget_unit": "vector_steps", "budget": "exact"},
    "budget in episodes": {"budget_unit": "episodes"},
    "budget in rollouts": {"budget_unit": "rollouts", "budget": "exact"},
    "budget in epochs": {"budget_unit": "epochs", "budget": "exact"},
    "budget in updates": {"budget_unit": "updates"},
    "budget in rounds": {"budget_unit": "rounds", "budget": "exact"},
    "budget rounded to epochs": {"rounds_to": "epochs"},
    "counter of vector steps": {"timestep_unit": "vector_steps"},
    "counter of episodes": {"timestep_unit": "episodes"},
    **{f"counter of {unit} as timesteps": {"timestep_unit": unit} for unit in ("updates", "rounds")},
    **{f"checkpoints by {unit}": {"checkpoints": Cadence(unit=unit, checked="iteration")} for unit in _UNITS},
    "counter of rounds": {"update_unit": "rounds"},
    "index of vector steps": {"timestep_unit": "vector_steps", "counters": "index"},
    "rollouts of episodes": {"rollouts": "episodes", "budget_unit": "rollouts"},
    "rollouts of episodes, budget in timesteps": {"rollouts": "episodes"},
    "learns within a rollout": {"learns": "within_rollout"},
    "offline": OFFLINE | {"budget": "exact"},
    "offline in whole epochs": OFFLINE
    | {"budget": "rounds_down", "rounds_to": "epochs", "stop_hook": "epoch_end"},
    "lag": {"lag": 2},
    "prefetched rollout": {
        "lag": 1,
        "lag_unit": "rollouts",
        "without": [Hook.STEP],
        "stop_hook": "epoch_end",
    },
    "evaluates first": {"evaluation": AT_START, "stop_hook": "evaluation_end"},
    "model-only checkpoints": {"load_counters": "zeroed"},
    "stops at the epoch's end": {"stop_latency": "end_of_epoch", "rollout_end_after_stop": "fires"},
    "bootstraps": {"bugs": ["bootstraps"], "truncated_reward": "bootstrapped"},
    "stops in episode_start": {"stop_hook": "episode_start", "single": True},
    "bootstraps later": {"truncated_reward": "bootstrapped_after_step"},
    **{
        f"stops in {hook}": {"stop_hook": hook}
        for hook in (
            *("training_start", "epoch_start", "rollout_start", "train_step", "iteration_end"),
            *("evaluation_start", "new_best", "epoch_end"),
        )
    },
}

# A design, what its profile says in place of the truth, and a contract that then fails.
UNDECLARED = [
    *(
        (name, {"budget_unit": "timesteps"}, "counting.budget")
        for name in DESIGNS
        if name.startswith("budget in")
    ),
    ("plain", {"budget_unit": "epochs"}, "counting.budget"),
    ("budget rounded to epochs", {"rounds_to": "rollouts"}, "counting.budget"),
    ("counter of vector steps", {"timestep_unit": "timesteps"}, "counting.timesteps"),
    ("counter of episodes", {"timestep_unit": "timesteps"}, "counting.timesteps"),
    ("counter of rounds", {"update_unit": "updates"}, "counting.updates"),
    ("index of vector steps", {"counters": "exclude"}, "counting.fresh-at-every-hook"),
    ("plain", {"counters": "index"}, "counting.timesteps"),
    ("rollouts of episodes", {"rollouts": "fixed"}, "ordering.rollouts-bracketed"),
    ("plain", {"rollouts": "episodes"}, "ordering.rollouts-bracketed"),
    ("learns within a rollout", {"learns": "after_rollout"}, "ordering.update-follows-rollout"),
    ("budget in updates", {"learns": "offline"}, "counting.dataset"),
    ("lag", {"lag": 1}, "counting.step-per-env-step"),
    ("prefetched rollout", {"lag": 0}, "ordering.start-end-once"),
    ("evaluates first", {"evaluation": Cadence(unit="epochs", rule="modulo")}, "evaluation.cadence"),
    *(
        (
            f"checkpoints by {unit}",
            {"checkpoints": Cadence(unit="timesteps", checked="iteration")},
            "state.save-once",
        )
        for unit in _UNITS
    ),
    ("model-only checkpoints", {"load_counters": "resumed"}, "state.counters-resume"),
    ("stops at the epoch's end", {"stop_latency": "end_of_iteration"}, "abort.stops"),
    ("bootstraps", {"truncated_reward": "as_given"}, "locals.fresh-at-step"),
    ("bootstraps", {"truncated_reward": "bootstrapped_after_step"}, "locals.fresh-at-step"),
]

# A design, a bug of the trainer, and a contract that catches it under that design.
FAULTS = [
    *(
        (name, bug, "counting.budget")
        for name in DESIGNS
        if name.startswith(("budget", "offline", "rollouts of", "lag", "prefetched"))
        for bug in ("overshoots", "falls-short")
    ),
    *(
        (name, "deaf", "abort.stops")
        for name in DESIGNS
        if name.startswith(("stops", "offline", "lag", "evalu"))
    ),
    *(
        (name, "miscounts", "counting.timesteps")
        for name in ("counter of vector steps", "counter of episodes")
    ),
    *((name, "miscounts", "counting.timesteps") for name in ("index of vector steps", "lag")),
    *((name, "miscounts", "counting.updates") for name in ("counter of rounds", "offline")),
    *((name, "sticky", "abort.not-sticky") for name in ("budget in epochs", "offline")),
    *((name, "forgets-weights", "state.weights-resume") for name in ("plain", "offline", "lag")),
    *(
        (name, "wrong-counters-after-load", "state.counters-resume")
        for name in ("plain", "offline", "model-only checkpoints")
    ),
    *(
        (name, f"{how}-{hook}", contract)
        for name in ("plain", "offline")
        for how in ("no", "twice")
        for hook, contract in {
            "epoch_start": "ordering.epochs-bracketed",
            "epoch_end": "ordering.epochs-bracketed",
            "iteration_end": "ordering.iteration-end",
            "evaluation_start": "evaluation.announced",
            "new_best": "evaluation.new-best",
            "exception": "abort.exception-hook",
        }.items()
    ),
    *((name, "idle-later", "counting.later-runs-learn") for name in ("plain", "learns within a rollout")),
    ("plain", "skips-a-round", "counting.rollouts-learn"),
    ("plain", "stores-the-reset", "counting.stored"),
    ("offline in whole epochs", "short-of-a-multiple", "counting.budget"),
    ("plain", "empties-its-memory", "counting.memory-kept"),
    ("plain", "drops-the-last-step", "abort.last-step-kept"),
    ("plain", "no-reset", "state.env-is-reset"),
    ("plain", "half-frozen", "state.all-trains-on"),
    ("plain", "load-halves-the-rate", "state.settings-stay"),
    ("plain", "keeps-its-envs", "state.other-envs"),
    ("plain", "no-exception", "abort.cleanup-after-exception"),
    ("plain", "update-after-epoch", "ordering.epochs-bracketed"),
    ("plain", "epoch-ahead", "counting.epochs"),
    ("plain", "ties-are-best", "evaluation.new-best"),
    ("plain", "best-score", "evaluation.hook-score"),
    ("evaluates first", "no-first-evaluation", "evaluation.cadence"),
    ("offline", "shifted-batch", "counting.dataset"),
    ("rollouts of episodes", "long-rollouts", "ordering.rollouts-bracketed"),
    ("rollouts of episodes", "swaps-envs", "locals.env-aligned"),
    ("learns within a rollout", "twice-train_step", "counting.updates"),
    ("lag", "loses-a-step", "counting.step-per-env-step"),
    ("lag", "repeats-a-step", "ordering.step-follows-env"),
    ("lag", "twice-step", "counting.step-per-env-step"),
    ("lag", "stale", "counting.step-per-env-step"),
    ("lag", "too-far-ahead", "counting.step-per-env-step"),
    ("prefetched rollout", "too-far-ahead", "ordering.start-end-once"),
]
