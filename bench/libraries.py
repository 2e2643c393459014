"""A common interface to the libraries that are benchmarked."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

import vkarray as vk

COMPILERS = ("torch.compile", "jax.jit")


@dataclass(frozen=True)
class Library:
    """An array namespace, `xp`, with the functions that the harness needs around it."""

    name: str
    xp: Any
    description: str
    upload: Callable[..., Any]  # takes a NumPy array, and `storage=`, which only vkarray uses
    download: Callable[[Any], Any]
    wait: Callable[[], None]  # blocks until the device is idle
    # Called with each timed result, to start its work. vkarray is lazy, and drops an unused result.
    submit: Callable[[Any], Any] = lambda _: None
    release: Callable[[], None] = lambda: None  # frees pooled memory for the next library
    compile: Callable[[Any], Any] | None = None  # a JIT compiler; only programs use it
    # Takes a function and its arguments, and gives a call that replays its recorded kernels.
    capture: Callable[..., Callable[[], Any]] | None = None

    def scipy(self, module: str) -> Any:
        """This library's counterpart of `scipy.<module>`. PyTorch has none."""
        package = {"vkarray": "vkarray.scipy", "cupy": "cupyx.scipy", "numpy": "scipy"}
        return importlib.import_module(f"{package[self.name]}.{module}")


def vkarray() -> Library:
    device = vk.zeros(()).device
    description = f"{vk.__version__} on {device.name} ({device.driver})"
    return Library(
        "vkarray",
        vk,
        description,
        upload=vk.asarray,
        download=np.asarray,
        wait=vk.synchronize,
        submit=lambda _: vk.flush(),
        release=vk.empty_cache,
        capture=lambda function, *args: partial(vk.capture(function), *args),
    )


def _cuda_graph(torch: Any, function: Callable[..., Any], *args: Any) -> Callable[[], Any]:
    function(*args)  # the first call does set-up work that cannot be captured
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = function(*args)

    def replay(_keep_operands_alive: object = (function, args)) -> Any:
        graph.replay()
        return result

    return replay


def pytorch() -> Library:
    torch = importlib.import_module("torch")
    gpu = torch.cuda.is_available()
    return Library(
        "torch",
        torch,
        f"{torch.__version__} on {torch.cuda.get_device_name() if gpu else 'the CPU'}",
        upload=lambda a, **_: torch.from_numpy(a).to("cuda" if gpu else "cpu"),
        download=lambda x: (x.float() if x.dtype == torch.bfloat16 else x).cpu().numpy(),
        wait=torch.cuda.synchronize if gpu else lambda: None,
        release=torch.cuda.empty_cache,
        capture=partial(_cuda_graph, torch) if gpu else None,
    )


def cupy() -> Library:
    module = importlib.import_module("cupy")
    wait = module.cuda.Device().synchronize
    return Library(
        "cupy",
        module,
        module.__version__,
        upload=lambda a, **_: module.asarray(a),
        download=module.asnumpy,
        wait=wait,
        release=module.get_default_memory_pool().free_all_blocks,
    )


def _torch_compiled() -> Library:
    eager = pytorch()
    # The programs share a wrapper, and after eight of them it would silently stop compiling.
    importlib.import_module("torch._dynamo").config.recompile_limit = 64
    return replace(
        eager,
        name="torch.compile",
        compile=partial(eager.xp.compile, dynamic=False),
        capture=lambda function, *args: partial(
            eager.xp.compile(function, dynamic=False, mode="reduce-overhead"), *args
        ),
    )


def _jax() -> Library:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    latest_result: list[Any] = [None]
    return Library(
        "jax.jit",
        jax.numpy,
        f"{jax.__version__} on {jax.devices()[0].device_kind}",
        upload=lambda a, **_: jax.numpy.asarray(a),
        download=np.asarray,
        wait=lambda: jax.block_until_ready(latest_result),
        submit=partial(latest_result.__setitem__, 0),
        compile=jax.jit,
        # XLA replays a compiled function as a CUDA graph by itself.
        capture=lambda function, *args: partial(jax.jit(function), *args),
    )


NUMPY = Library(
    "numpy", np, np.__version__, upload=lambda a, **_: a, download=np.asarray, wait=lambda: None
)


def installed(*, compilers: bool) -> list[Library]:
    """vkarray first, then each other library that can be loaded, and NumPy last."""
    loaded = [vkarray()]
    for load in (pytorch, cupy, *((_torch_compiled, _jax) if compilers else ())):
        try:
            loaded.append(load())
        except (ImportError, RuntimeError) as error:
            print(f"no {load.__name__.lstrip('_')}: {error}", file=sys.stderr)
    return [*loaded, NUMPY]
