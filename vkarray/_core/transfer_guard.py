"""`vk.transfer_guard`: warns of implicit copies to the host, or forbids them."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from contextvars import ContextVar
from types import FrameType

from vkarray._core import callers, settings
from vkarray._core.concurrency import set_in_block
from vkarray._core.errors import TransferWarning

_POLICIES = ("allow", "warn", "error")
_policy: ContextVar[str | None] = ContextVar("vkarray.transfer_guard", default=None)


def transfer_guard(policy: str) -> contextlib.AbstractContextManager[None]:
    """In a `with` block, "allow" implicit copies to the host, "warn" of them or raise an "error".

    A copy is implicit if NumPy or another library asks for it, through `__array__` or DLPack, or if
    a function falls back to the host. `to_numpy`, `get`, `tolist`, `item`, `float` and printing are
    explicit. The `RuntimeError` or `TransferWarning` names your line. `VKARRAY_TRANSFER_GUARD` sets
    the policy outside any block, and in other threads.

    >>> x = vk.ones(3)
    >>> with vk.transfer_guard("error"):
    ...     np.asarray(x)
    Traceback (most recent call last):
    RuntimeError: __array__ copies a tensor of shape (3,) to the host, at ...
    """
    choice = policy.strip().lower() if isinstance(policy, str) else None
    if choice not in _POLICIES:
        raise ValueError(f"transfer_guard: the policy must be one of {_POLICIES}, not {policy!r}")
    return set_in_block(_policy, choice)


def _current_policy() -> str:
    return _policy.get() or settings.choice("VKARRAY_TRANSFER_GUARD", _POLICIES)


def check(description: str) -> None:
    """Apply the policy to the implicit copy that `description` states."""
    if (policy := _current_policy()) == "allow":
        return
    message = (
        f"{description}, at {callers.user_line()}. The transfer guard is {policy!r}; "
        "x.to_numpy() makes the copy explicit"
    )
    if policy == "error":
        raise RuntimeError(message)
    warnings.warn(message, TransferWarning, stacklevel=callers.user_stacklevel())


def check_conversion(protocol: str, shape: tuple[int, ...], caller: FrameType) -> None:
    """`check` a call of `__array__` or `__dlpack__`.

    vkarray's own functions are exempt: those such as `vk.save` are documented to read the tensor.
    """
    if _current_policy() == "allow":
        return
    package = next((x for x in map(callers.package_of, _stack(caller)) if x != "numpy"), "")
    if package != "vkarray":
        is_installed = callers.is_installed(caller.f_code.co_filename)
        asker = f" for {callers.package_of(caller)}" if is_installed else ""
        check(f"{protocol} copies a tensor of shape {shape} to the host{asker}")


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
