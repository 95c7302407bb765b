"""When a framework's own stopper is due, by what the witness saw."""

from math import inf

from rl_conformance.contracts.analysis.evaluations import evaluations
from rl_conformance.contracts.analysis.loop import LoopCase
from rl_conformance.contracts.analysis.stopping import end_of_span
from rl_conformance.scenario.nodes import StopperNode
from rl_conformance.trace.loop import EnvStep
from rl_conformance.trace.runs import RunRecord


def due_at(case: LoopCase, run: RunRecord, stopper: StopperNode) -> EnvStep | None:
    """The step, of training or of an evaluation, that first meets the stopper's rule."""
    if stopper.rule == "episodes":
        ends = [step for step in run.steps if step.done]
        return next(iter(ends[stopper.count * case.scenario.envs - 1 :]), None)
    best, waited = -inf, 0
    for evaluation in evaluations(case, run):
        mean = evaluation.stoppers_score
        best, waited = (mean, 0) if mean > best else (best, waited + 1)
        if mean >= stopper.threshold if stopper.rule == "threshold" else waited == stopper.count:
            return evaluation.steps[-1]
    return None


def is_a_tie(case: LoopCase, run: RunRecord, stopper: StopperNode, due: EnvStep) -> bool:
    """Whether the evaluation that made the stopper due reached its threshold without passing it."""
    means = (each.stoppers_score for each in evaluations(case, run) if each.steps[-1] == due)
    return stopper.rule == "threshold" and stopper.threshold in means


def last_move(case: LoopCase, run: RunRecord, begun: int) -> int:
    """The last move that the latency allows after a stop in this one."""
    dialect = case.dialect
    if dialect.stop_latency in ("at_once", "bounded") and dialect.stop_hook in (
        "step",
        "episode_end",
        "train_step",
    ):
        return begun + dialect.stop_steps
    if dialect.rollouts == "variable":
        return len(run.moves)
    return end_of_span(case, run, begun) + dialect.stop_steps
