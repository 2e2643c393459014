"""The arguments that layers share, in the form that their operators take."""

import math
from typing import Any

from vkarray._api.arguments import as_tensor
from vkarray._tensor.tensor import VkTensor


def as_float(op: str, name: str, value: Any, most: float = math.inf) -> float:
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except TypeError:
        number = math.nan
    if not (0 <= number <= most and math.isfinite(number)):
        bound = "finite and not negative" if math.isinf(most) else f"from 0 to {most}"
        raise ValueError(f"{op}: {name} is {value!r}, but must be a number, {bound}")
    return number


def as_operands(op: str, *required: Any, optional: tuple[Any, ...]) -> list[Any]:
    """Tensors on one device; an optional operand may stay `None`."""
    device = next((x.device for x in (*required, *optional) if isinstance(x, VkTensor)), None)
    tensors = [as_tensor(op, x, device) for x in required]
    return [*tensors, *(None if x is None else as_tensor(op, x, device) for x in optional)]
