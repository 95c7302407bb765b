"""From a target's name to its adapters. This imports the target, so it runs in the target's process."""

import importlib.metadata
import importlib.util
import inspect
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
from msgspec.structs import replace

from rl_conformance.core.errors import SuiteError, TargetError
from rl_conformance.core.escaping import block
from rl_conformance.core.serialization import from_plain, to_plain
from rl_conformance.harness.adapter import Adapter
from rl_conformance.profile import Feature, Profile
from rl_conformance.protocol.messages import Hello

ENTRY_POINTS = "rl_conformance.adapters"
# Import name -> the module with its `variants()` and `adapt(cls)`, and how to get the framework.
# A framework that builds on another comes before it.
BUNDLED = {
    "rl_reference": ("reference", "pip install torch tqdm, which are this project's extra `reference`."),
    "sb3_contrib": ("sb3_contrib", "pip install sb3-contrib."),
    "stable_baselines3": ("sb3", "pip install stable-baselines3."),
    "benchmarl": ("benchmarl", "pip install benchmarl."),
    "torchrl": ("torchrl", "pip install torchrl."),
    "malib": (
        "malib",
        "put the source tree of sjtu-marl/malib on PYTHONPATH. The PyPI package is unrelated.",
    ),
}
_ALIASES = {"reference": "rl_reference", "reference_impl": "rl_reference"}
_HOW_TO_ADAPT = (
    "write an adapter (docs/writing-an-adapter.md) and pass its file: --rl-conformance=adapter.py."
)


def find(target: str, folders: Sequence[str]) -> tuple[Hello, dict[str, Adapter]]:
    """The target's hello, and its adapters by variant. `folders` are searched before installed packages."""
    sys.path[:0] = [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
    importlib.invalidate_caches()
    try:
        name, found, adapters = _search(target, folders)
        profiles = tuple(map(_checked_profile, adapters))
        package = _ALIASES.get(name, name)
        origins = (origin.version for p in profiles for origin in p.origins if origin.framework == package)
        version = next(origins, None) or _version(package)
        hello = Hello(name=name, version=version, variants=profiles, found=found)
    except SuiteError:
        raise
    except (Exception, SystemExit) as error:
        raise _failed_import(target, error) from None
    return hello, {profile.name: adapter for profile, adapter in zip(profiles, adapters, strict=True)}


def _search(target: str, folders: Sequence[str]) -> tuple[str, str, list[Adapter]]:
    if target in _ALIASES:
        return target, "the bundled adapter", _bundled(_ALIASES[target]).variants()
    if target.lower().endswith(".py"):
        return Path(target).stem, "its file", _adapters_in(_import_file(target, folders), target)
    source, colon, attribute = target.rpartition(":")
    if colon:
        is_file = source.lower().endswith(".py")
        module = _import_file(source, folders) if is_file else _import(source, folders)
        if not hasattr(module, attribute):
            raise TargetError(
                f"{source} has no attribute `{attribute}`.", "name an adapter, or a list of them."
            )
        name = Path(source).stem if is_file else source.partition(".")[0]
        return name, "its attribute", _adapters_in(getattr(module, attribute), target)
    for entry in importlib.metadata.entry_points(group=ENTRY_POINTS, name=target):
        return target, f"the entry point {entry.value}", _adapters_in(entry.load(), entry.value)
    module = _import(target, folders)
    if hasattr(module, "__path__") and importlib.util.find_spec(own := f"{target}.rl_conformance"):
        return target, f"the module {own}", _adapters_in(importlib.import_module(own), own)
    if target in BUNDLED:
        return target, "the bundled adapter", _bundled(target).variants()
    if adapters := _declared(module):
        return target, "the adapters that it defines", adapters
    if adapters := _discovered(module):
        return target, "discovery of its subclasses", adapters
    raise TargetError(
        f"{target} has no adapter. We looked for an entry point in {ENTRY_POINTS}, a module "
        f"{target}.rl_conformance, and exported subclasses of the algorithms of {', '.join(BUNDLED)}.",
        f"export your subclasses from {target}, name their module (as in {target}.algorithms), "
        f"or {_HOW_TO_ADAPT}",
    )


def _import(name: str, folders: Sequence[str]) -> ModuleType:
    if all(part.isidentifier() for part in name.split(".")):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    spelled = os.path.basename(name.rstrip("/\\")).replace("-", "_")
    hint = f"try its import name, {spelled}; or " if spelled != name and spelled.isidentifier() else ""
    raise TargetError(
        f"Cannot find {name}. We looked for an entry point in {ENTRY_POINTS}, and for a module among the "
        f"packages of {sys.executable} and in {', '.join(dict.fromkeys(folders))}.",
        BUNDLED[name][1]
        if name in BUNDLED
        else f"{hint}check the spelling, install it, or run pytest from its folder.",
    )


def _import_file(name: str, folders: Sequence[str]) -> ModuleType:
    path = next((path for folder in folders if (path := Path(folder, name)).is_file()), None)
    if path is None:
        looked = ", ".join(dict.fromkeys(folders))
        raise TargetError(f"Cannot find the file {name}. We looked in {looked}.", "check the path.")
    sys.path.append(str(path.parent))
    # Under a name of its own, so that an adapter called mypkg.py can still import mypkg.
    spec = importlib.util.spec_from_file_location(f"_rl_conformance_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise TargetError(f"Python cannot import {name}.", "end its name with .py, in lower case.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _bundled(framework: str) -> Any:
    return importlib.import_module(f"rl_conformance.adapters.{BUNDLED[framework][0]}")


def _adapters_in(thing: Any, where: str) -> list[Adapter]:
    """The adapters in a module, an adapter, its class, an algorithm's class, a list or a function."""
    adapters: list[Adapter] = []
    if isinstance(thing, ModuleType):
        adapters = _declared(thing) or _discovered(thing)
    elif isinstance(thing, Adapter):
        adapters = [thing]
    elif inspect.isclass(thing):
        adapters = [thing()] if issubclass(thing, Adapter) else _adapt([thing])
    elif isinstance(thing, list | tuple):
        adapters = [adapter for entry in thing for adapter in _adapters_in(entry, where)]
    elif inspect.isfunction(thing):
        adapters = _adapters_in(thing(), where)
    if not adapters:
        raise TargetError(
            f"{where} holds no adapter, and no subclass of an algorithm of {', '.join(BUNDLED)}.",
            "define a subclass of rl_conformance.Adapter with a `profile`, or a list called `adapters`.",
        )
    return adapters


def _declared(module: ModuleType) -> list[Adapter]:
    if isinstance(listed := vars(module).get("adapters"), list | tuple):
        return _adapters_in(listed, f"{module.__name__}.adapters")
    if instances := [value for value in vars(module).values() if isinstance(value, Adapter)]:
        return instances
    return [cls() for cls in _own_classes(module) if issubclass(cls, Adapter) and hasattr(cls, "profile")]


def _discovered(module: ModuleType) -> list[Adapter]:
    found = [
        (name, adapter)
        for cls, name in _own_classes(module).items()
        if not inspect.isabstract(cls)
        for adapter in _adapt([cls])
    ]
    counts = Counter(adapter.profile.name for _, adapter in found)
    for exported, adapter in found:
        if counts[adapter.profile.name] > 1:  # as after `from .v1 import PPO as PPOv1`
            adapter.profile = replace(adapter.profile, name=exported)
    return [adapter for _, adapter in found]


def _own_classes(module: ModuleType) -> dict[type, str]:
    """The classes that a module exports and its package defines, each with the name that it has there."""
    names = getattr(module, "__all__", None) or [name for name in vars(module) if not name.startswith("_")]
    package = module.__name__.partition(".")[0]
    exported = ((getattr(module, name, None), name) for name in names)
    classes = ((value, name) for value, name in exported if isinstance(value, type))
    return {cls: name for cls, name in classes if cls.__module__.partition(".")[0] == package}


def _adapt(classes: Iterable[type]) -> list[Adapter]:
    adapters = []
    for cls in classes:
        packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
        candidates = (_bundled(framework).adapt(cls) for framework in BUNDLED if framework in packages)
        if adapter := next(filter(None, candidates), None):
            adapters.append(adapter)
    return adapters


def _checked_profile(adapter: Adapter) -> Profile:
    owner = type(adapter).__name__
    if not isinstance(getattr(adapter, "profile", None), Profile):
        raise TargetError(
            f"The adapter {owner} has no profile.", "set `profile = Profile(name=..., hooks=...)`."
        )
    try:
        profile = from_plain(to_plain(adapter.profile), Profile)
    except (msgspec.ValidationError, TypeError) as error:
        raise TargetError(
            f"The profile of {owner} is not valid: {error}.", "use the names in docs/writing-an-adapter.md."
        ) from None
    if profile.dialect.stop_channel == "return":
        return replace(profile, features=profile.features | {Feature.ARRAY_BOOLEANS})
    return profile


def _version(package: str) -> str:
    if isinstance(version := getattr(sys.modules.get(package), "__version__", None), str):
        return version
    try:
        return importlib.metadata.version("pytest-rl-conformance" if package == "rl_reference" else package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return ""


def _failed_import(target: str, error: BaseException) -> TargetError:
    ours = os.path.dirname(os.path.dirname(__file__))
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        f for f in frames if not f.filename.startswith((ours, "<frozen")) and "importlib" not in f.filename
    ]
    evidence = "".join(traceback.format_list(theirs[-1:]) + traceback.format_exception_only(error))
    framework = _ALIASES.get(target, target)
    missing = isinstance(error, ImportError) and framework in BUNDLED
    fix = BUNDLED[framework][1] if missing else f"make it import with {sys.executable}."
    return TargetError(f"{target} failed to import.", fix, block(evidence))
