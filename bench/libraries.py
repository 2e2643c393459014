"""The libraries under test, behind the few calls in which they differ."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import vkarray as vk


@dataclass(frozen=True)
class Library:
    name: str
    xp: Any
    description: str
    upload: Callable[..., Any]  # from a NumPy array and, for vkarray alone, `storage=`
    download: Callable[[Any], Any]
    wait: Callable[[], None]


def _vkarray() -> Library:
    device = vk.zeros(()).device
    about = f"{vk.__version__} on {device.name} ({device.driver})"
    return Library("vkarray", vk, about, vk.asarray, np.asarray, vk.synchronize)


def _torch() -> Library:
    torch = importlib.import_module("torch")
    gpu = torch.cuda.is_available()
    return Library(
        "torch",
        torch,
        f"{torch.__version__} on {torch.cuda.get_device_name() if gpu else 'the CPU'}",
        lambda a, **_: torch.from_numpy(a).to("cuda" if gpu else "cpu"),
        lambda x: (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy(),
        torch.cuda.synchronize if gpu else lambda: None,
    )


def _cupy() -> Library:
    cupy = importlib.import_module("cupy")
    wait = cupy.cuda.Device().synchronize
    return Library(
        "cupy", cupy, cupy.__version__, lambda a, **_: cupy.asarray(a), cupy.asnumpy, wait
    )


NUMPY = Library("numpy", np, np.__version__, lambda a, **_: a, np.asarray, lambda: None)


def installed() -> list[Library]:
    """vkarray, then each peer that loads."""
    found = [_vkarray()]
    for load in (_torch, _cupy):
        try:
            found.append(load())
        except (ImportError, RuntimeError) as error:
            print(f"no {load.__name__[1:]}: {error}")
    return [*found, NUMPY]
