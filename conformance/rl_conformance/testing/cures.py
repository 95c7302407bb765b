"""Finding the setting that a crashing callback was written for, by trying those that its code hints at."""

from __future__ import annotations

import linecache
import re
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium

from rl_conformance.testing.trials import Trial, Trials

_MOST_SETTINGS = 12
_QUOTED_KEY = re.compile(r"""\[["']([^"']+)["']\]""")
_OPTIONAL_INFO = re.compile(r"""info.*?\.get\(["']([^"']+)["']""")
_OF_THE_ENV = re.compile(r"env|obs|render|frame|screen|image|action|info", re.IGNORECASE)
OWN_ENV = "If it is written for one env, pass that: env=lambda: MyEnv()."


def cure(trials: Trials, crashed: Trial, again: Callable[[Trials], Trial]) -> str | None:
    """A sentence on the setting in which `again` gets past the crash, if there is one."""
    found: dict[str, Any] = {}
    trial = crashed
    for _ in range(_MOST_SETTINGS):
        if (step := _next_step(trials, trial, found, again)) is None:
            break
        found, trial = step
        if not trial.crashed:
            return f"It works with {_spelled(found)}. Pass that to check_callback."
    error = trial.played.error
    advice = trials.kit.advice(error) if error else None
    if not advice and _lacks_part_of_env(error) and not trials.kit.setting.env:
        advice = f"The test env lacks this. {OWN_ENV}"
    if found:
        return f"It gets further with {_spelled(found)}. {advice or f'Then it raises {error!r}.'}"
    return advice


def mentions_env(trials: Trials, trial: Trial) -> bool:
    """Whether a crash on the witness's env may be about something that an env decides."""
    text = f"{linecache.getline(*trial.site) if trial.site else ''} {trial.played.error}"
    if "NoneType" in text:  # it may have come from anywhere, as from `getattr(env, "name", None)`
        text += trials.subject.code.source()
    return not trials.kit.setting.env and bool(_OF_THE_ENV.search(text))


def _next_step(
    trials: Trials, trial: Trial, found: dict[str, Any], again: Callable[[Trials], Trial]
) -> tuple[dict[str, Any], Trial] | None:
    for change in _candidates(trials, trial, found):
        changed = {**found, **change}
        try:
            retried = again(Trials(trials.trainer._changed(**changed), trials.subject))
        except Exception:  # the trainer cannot be built like this
            continue
        if not retried.crashed or _got_further(trial, retried, change):
            return changed, retried
    return None


def _got_further(before: Trial, after: Trial, change: dict[str, Any]) -> bool:
    """A setting can also break a callback earlier, which is no progress."""
    if before.site is None or after.site is None or len(after.votes) < len(before.votes):
        return False
    if "info" in change:  # an entry that nothing read before breaks nothing
        return repr(after.played.error) != repr(before.played.error)
    return after.site > before.site or len(after.votes) > len(before.votes)


def _candidates(trials: Trials, trial: Trial, found: dict[str, Any]) -> Iterator[dict[str, Any]]:
    kit, error = trials.kit, trial.played.error
    if error is None or trial.site is None:
        return
    source = trials.subject.code.source() + linecache.getline(*trial.site)
    info = found.get("info", kit.setting.info)
    if isinstance(error, KeyError) and isinstance(key := next(iter(error.args), None), str):
        if key not in {*info, *kit.own_info} and "info" in source:
            yield {"info": {**info, key: 1.0}}
        if known := found.get("dict_observations"):
            yield {"dict_observations": sorted({key, *_keys_at(trial), *([] if known is True else known)})}
    # `info.get("key")` gives None for a key that is missing, which fails somewhere else.
    if "None" in str(error) and (keys := set(_OPTIONAL_INFO.findall(source)) - {*info, *kit.own_info}):
        yield {"info": {**info, **dict.fromkeys(sorted(keys), 1.0)}}
    for name, clue in kit.clues.items():
        if name in found or getattr(kit.setting, name) or not re.search(clue, source, re.IGNORECASE):
            continue
        if name == "dict_observations" and kit.setting.env:
            continue
        yield {name: True}
        if name == "dict_observations" and _keys_at(trial):
            yield {name: _keys_at(trial)}


def _keys_at(trial: Trial) -> list[str]:
    """The last key in brackets in the failing line, as "goal" in `self.locals["new_obs"]["goal"]`."""
    return _QUOTED_KEY.findall(linecache.getline(*trial.site))[-1:] if trial.site else []


def _lacks_part_of_env(error: BaseException | None) -> bool:
    if isinstance(error, AttributeError):
        return isinstance(error.obj, gymnasium.Env) or bool(re.search(r"Env\b|wrapper", str(error)))
    return False


def _spelled(setting: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value!r}" for name, value in setting.items())
