"""Pickles hold logical values and a format version, so that they open on any device."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from vkarray._core.errors import VulkanError
from vkarray._runtime.device import default_device, forked
from vkarray._runtime.stream import FORKED
from vkarray._tensor import host

if TYPE_CHECKING:
    from vkarray._tensor.tensor import VkTensor

_FORMAT = 1


def check_format(what: str, state: Mapping[str, Any], newest: int) -> None:
    if state.get("format") not in range(1, newest + 1):
        raise ValueError(
            f"{what}: the pickle has format {state.get('format')!r}, but this vkarray reads "
            f"formats up to {newest}; upgrade vkarray"
        )


def refuse_use_if_forked(blank: Any) -> bool:
    """In a forked child, make an object that is being unpickled raise at its first use instead.

    A pool's worker that fails to unpickle its task dies, and leaves the parent waiting for good.
    """

    def refuse(*_: object) -> NoReturn:
        raise VulkanError(FORKED)

    if forked():
        members = {"__slots__": (), "__getattribute__": refuse}
        blank.__class__ = type(type(blank).__name__, (type(blank),), members)
    return forked()


def state_of(x: "VkTensor") -> dict[str, Any]:
    values = host.download(x).astype(x.dtype.newbyteorder("<"), copy=False)
    return {
        "format": _FORMAT,
        "dtype": x.dtype.name,
        "shape": x.shape,
        "data": values.tobytes(),
        "storage": x.storage.value,  # a preference only
    }


def restore(state: Mapping[str, Any]) -> "VkTensor":
    check_format("VkTensor", state, _FORMAT)
    values = np.frombuffer(state["data"], np.dtype(state["dtype"]).newbyteorder("<"))
    return host.upload(
        "unpickle", values.reshape(state["shape"]), default_device(), state["storage"]
    )
