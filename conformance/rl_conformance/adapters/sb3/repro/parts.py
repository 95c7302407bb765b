"""The classes and functions of a bug-report script. Each holds only what its scenario uses."""

import textwrap
from collections.abc import Iterator, Sequence

from rl_conformance.adapters.sb3.repro.checks import RAISE, STOP, InHook
from rl_conformance.profile import Hook
from rl_conformance.scenario.loop import LoopScenario
from rl_conformance.scenario.nodes import EvaluationNode

METHODS = {
    Hook.SETUP: "_init_callback",
    Hook.TRAINING_START: "_on_training_start",
    Hook.ROLLOUT_START: "_on_rollout_start",
    Hook.STEP: "_on_step",
    Hook.ROLLOUT_END: "_on_rollout_end",
    Hook.TRAINING_END: "_on_training_end",
}

CHECK = """\
def check(what, saw, wanted):
    saw, wanted = np.asarray(saw).tolist(), np.asarray(wanted).tolist()
    if saw != wanted:
        sys.exit(f"{what}: saw {saw}, wanted {wanted}")"""

WEIGHTS = """\
def weights():
    return sum(w.sum().item() for name, w in model.policy.named_parameters() if "target" not in name)"""


def env(scenario: LoopScenario, *, continuous: bool) -> str:
    """The training env. Like the witness's, it never shows one observation twice."""
    episodes = [(episode.length, episode.truncated) for episode in scenario.episodes]
    if episodes[1:]:
        ending = f"""\
self.played += self.position == 1
        length, truncates = {episodes}[(self.index + self.played - 1) % {len(episodes)}]
        done = self.position == length
        return self.observe(), self.steps, done and not truncates, done and truncates, {{}}"""
    else:
        done = f"self.position == {episodes[0][0]}"
        flags = f"False, {done}" if episodes[0][1] else f"{done}, False"
        ending = f"return self.observe(), self.steps, {flags}, {{}}"
    played = "\n        self.played = 0" if episodes[1:] else ""
    return f"""\
class Env(gym.Env):
    observation_space = gym.spaces.Box(-1e6, 1e6, (3,))
    action_space = gym.spaces.{"Box(-1, 1, (1,))" if continuous else "Discrete(3)"}

    def __init__(self, index=-1):
        self.index, self.steps, self.episode = index, 0, -1{played}

    def observe(self):
        return np.array([self.index, self.steps, self.episode], np.float32)

    def reset(self, seed=None, options=None):
        self.episode, self.position = self.episode + 1, 0
        return self.observe(), {{}}

    def step(self, action):
        log.append("env step")
        self.steps, self.position = self.steps + 1, self.position + 1
        {ending}"""


MASKS = """

    def action_masks(self):
        return [True] * 3"""


def evaluation_env(node: EvaluationNode, *, exact: bool) -> str:
    """An env whose reward is the level of the evaluation under way; if `exact`, just the witness's reward."""
    length = f"{list(node.lengths)}[episode % {len(node.lengths)}]" if node.lengths[1:] else node.lengths[0]
    last = len(node.levels) - 1
    reward = f"{list(node.levels)}[min(evaluation, {last})]" if last else node.levels[0]
    fine = " + self.position / 16 + (episode + 1) / 4" if exact else ""
    failure = ""
    if node.fail_at:
        failure = f"\n        if self.steps == {node.fail_at}:\n            raise ZeroDivisionError"
    return f"""\
class EvaluationEnv(Env):
    finished = 0

    def step(self, action):
        self.steps, self.position = self.steps + 1, self.position + 1{failure}
        evaluation, episode = divmod(self.finished, {node.amount})
        if (episode, self.position) == (0, 1):
            log.append("evaluation")
        done = self.position == {length}
        self.finished += done
        return self.observe(), {reward}{fine}, done, False, {{}}"""


def callback(scenario: LoopScenario, hooks: Sequence[Hook], checks: Sequence[InHook], *, prints: bool) -> str:
    """The callback, with the given hooks and those that it checks or raises in."""
    probes = scenario.probes
    failing = {probe.failure.hook for probe in probes if probe.failure}
    options = {
        "stop_at": ("None", any(probe.stop_at for probe in probes)),
        "stop_with": ("False", any(probe.stop_value != "false" for probe in probes)),
        "go_on_with": ("True", any(probe.go_on_value != "true" for probe in probes)),
        "raise_at": ("None", bool(failing)),
    }
    used = {name: default for name, (default, in_use) in options.items() if in_use}
    shown = " (num_timesteps {self.num_timesteps}, n_calls {self.n_calls})" if prints else ""
    lines = [
        f"def __init__(self, name{''.join(f', {name}={default}' for name, default in used.items())}):",
        "    super().__init__()",
        "    self.name, self.heard = name, Counter()",
        *(f"    self.{name} = {name}" for name in used),
        "",
        "def hear(self, hook):",
        f'    log.append(f"{{self.name}} {{hook}}{shown}")',
        "    self.heard[hook] += 1",
    ]
    if failing:
        lines += [
            "    if (hook, self.heard[hook]) == self.raise_at:",
            f'        log.append("{RAISE}")',
            "        raise ZeroDivisionError",
        ]
    wanted = {Hook.STEP, *hooks, *failing, *(check.hook for check in checks)}
    for hook, method in METHODS.items():
        if hook in wanted:
            body = [f'self.hear("{hook}")', *(check.code for check in checks if check.hook is hook)]
            if hook is Hook.STEP:
                body += _vote(list(used))
            lines += ["", f"def {method}(self):", textwrap.indent("\n".join(body), "    ")]
    return "class Callback(BaseCallback):\n" + textwrap.indent("\n".join(lines), "    ")


def _vote(options: Sequence[str]) -> Iterator[str]:
    if "stop_at" in options:
        yield 'if self.heard["step"] == self.stop_at:'
        yield f'    log.append("{STOP}")'
        yield f"    return {'self.stop_with' if 'stop_with' in options else 'False'}"
    yield f"return {'self.go_on_with' if 'go_on_with' in options else 'True'}"
