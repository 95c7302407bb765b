"""Finding the config of one of d3rlpy's algorithms, and making it tiny."""

import dataclasses
import sys
from typing import Any, get_args

from d3rlpy.base import LearnableConfig, LearnableConfigWithShape
from d3rlpy.models import VectorEncoderFactory


def config_class(cls: type) -> type[Any] | None:
    """`NameConfig` beside the nearest class that has one, or else the config in `Base[Impl, Config]`."""
    for base in cls.__mro__:
        named = getattr(sys.modules.get(base.__module__), f"{base.__name__}Config", None)
        generic = (each for alias in vars(base).get("__orig_bases__", ()) for each in get_args(alias))
        for found in (named, *generic):
            if (
                isinstance(found, type)
                and issubclass(found, LearnableConfig)
                and found is not LearnableConfig
            ):
                return found
    return None


def tiny(config: type[Any]) -> dict[str, Any]:
    """The arguments for batches of one transition, and for one small layer in each network."""
    encoders = (field.name for field in dataclasses.fields(config) if field.name.endswith("encoder_factory"))
    return {"batch_size": 1} | {name: VectorEncoderFactory(hidden_units=[4]) for name in encoders}


def loads_as_itself(algo: Any) -> bool:
    """Whether `load_learnable` would give this class back. It goes by the config's registered name."""
    saved = LearnableConfigWithShape(observation_shape=(1,), action_size=1, config=algo.config)
    try:
        return type(LearnableConfigWithShape.deserialize(saved.serialize()).config.create()) is type(algo)
    except (KeyError, NotImplementedError):
        return False
