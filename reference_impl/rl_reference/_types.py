"""Type aliases that the modules share."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Batch: TypeAlias = dict[str, Array]
Tensors: TypeAlias = dict[str, torch.Tensor]
Terms: TypeAlias = Mapping[str, torch.Tensor | float]
State: TypeAlias = dict[str, Any]
