"""How many times as fast the reference's step is as others': `python tools/compare_dispatch.py`.

`--rl-bench` measures one target after the other, and a shared machine changes its speed meanwhile. Here the
targets take turns within each round, and are compared there.
"""

import statistics
from contextlib import ExitStack, closing

from rl_conformance.engine.target import Launch, Target
from rl_conformance.protocol.messages import Measure
from rl_conformance.results.benchmarks import COUNTS

TARGETS = {
    "reference": "rl_reference:PPO",
    "Stable-Baselines3": "stable_baselines3:PPO",
    "TorchRL": "torchrl.trainers:Trainer",
    "pluggy": "rl_conformance.adapters.pluggy:PluggyAdapter",
}
ROUNDS = 300


def seconds(target: Target, callbacks: int) -> float:
    """The time of one step, over about a millisecond of them."""
    variant, steps = target.hello.variants[0].name, 2000 // (callbacks + 4)
    measured = target.measure(Measure(variant=variant, workload="step", callbacks=callbacks, steps=steps))
    if measured.seconds is None:
        raise SystemExit(f"{variant} has no benchmark of a step.")
    return measured.seconds


def main() -> None:
    """Print a Markdown table of medians, with half the interquartile range."""
    rows: dict[str, list[str]] = {name: [] for name in list(TARGETS)[1:]}
    with ExitStack() as stack:
        targets = {
            name: stack.enter_context(closing(Target(target, Launch([], in_process=True))))
            for name, target in TARGETS.items()
        }
        for count in COUNTS:
            rounds = [
                {name: seconds(target, count) for name, target in targets.items()} for _ in range(ROUNDS)
            ]
            for name, cells in rows.items():
                low, median, high = statistics.quantiles(times[name] / times["reference"] for times in rounds)
                cells.append(f"{median:.2f} ± {(high - low) / 2:.2f}")
    print(f"| Callbacks | {' | '.join(map(str, COUNTS))} |\n|---|{'---:|' * len(COUNTS)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
