"""ResNet-18 with random weights, and single convolutions, against eager PyTorch with cuDNN.

PyTorch runs in inference mode, with cuDNN's autotuner, in the faster of its two memory formats. It
multiplies float32 as TF32, which is its default for convolutions. vkarray likewise gets its input
in the storage that is fastest for convolutions, Texture3D.
"""

import functools
import math
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import vkarray as vk
from bench.harness import Case, normal, scale_size, seconds_per_call
from bench.libraries import Library

Weights = dict[str, NDArray[Any]]
_FLOPS_PER_IMAGE = 3.63e9  # of ResNet-18, on one image of 224×224
_BATCH_NORM_PARAMETERS = ("running_mean", "running_var", "weight", "bias")


def _windows(x: NDArray[Any], kernel_size: int, stride: int, padding: int) -> NDArray[Any]:
    padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2)
    return sliding_window_view(padded, (kernel_size, kernel_size), (2, 3))[:, :, ::stride, ::stride]


def _conv2d(x: Any, weight: Any, _: None, stride: int, padding: int, *, groups: int = 1) -> Any:
    windows = _windows(x, weight.shape[-1], stride, padding)
    pairs = zip(np.split(windows, groups, 1), np.split(weight, groups), strict=True)
    sums = [np.tensordot(*pair, ((1, 4, 5), (1, 2, 3))) for pair in pairs]
    return np.concatenate(sums, -1).transpose(0, 3, 1, 2)


def _batch_norm(x: Any, *parameters: Any) -> Any:
    mean, var, weight, bias = (each[:, None, None] for each in parameters)
    return (x - mean) * (weight / np.sqrt(var + 1e-5)) + bias


# NumPy versions of the functions of torch.nn.functional that `_resnet` calls. The pooling follows a
# ReLU, so padding it with zeros is correct.
_NUMPY_LAYERS = SimpleNamespace(
    conv2d=_conv2d,
    batch_norm=_batch_norm,
    relu_=lambda x: np.maximum(x, 0),
    max_pool2d=lambda *args: _windows(*args).max((4, 5)),
    linear=lambda x, weight, bias: x @ weight.T + bias,
)


def _blocks() -> Iterator[tuple[str, int, int, int]]:
    """Each block's name, input channels, output channels and stride."""
    for stage, width in enumerate((64, 128, 256, 512), 1):
        stride = 1 if stage == 1 else 2
        yield f"layer{stage}.0", width // stride, width, stride
        yield f"layer{stage}.1", width, width, 1


def _resnet(layers: Any, weights: dict[str, Any], x: Any) -> Any:
    def conv_and_norm(x: Any, name: str, norm: str, stride: int = 1) -> Any:
        weight = weights[f"{name}.weight"]
        y = layers.conv2d(x, weight, None, stride, weight.shape[-1] // 2)
        return layers.batch_norm(y, *[weights[f"{norm}.{each}"] for each in _BATCH_NORM_PARAMETERS])

    x = layers.max_pool2d(layers.relu_(conv_and_norm(x, "conv1", "bn1", 2)), 3, 2, 1)
    for name, _, _, stride in _blocks():
        y = layers.relu_(conv_and_norm(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = conv_and_norm(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = conv_and_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        y += x
        x = layers.relu_(y)
    return layers.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def _filters(*shape: int, seed: int = 1) -> NDArray[Any]:
    return normal(*shape, seed=seed) / np.float32(np.sqrt(np.prod(shape[1:])))


@functools.cache
def _resnet_weights() -> Weights:
    weights = {"fc.weight": _filters(1000, 512), "fc.bias": normal(1000) / 10}

    def add(name: str, norm: str, outputs: int, channels: int, kernel_size: int) -> None:
        weights[f"{name}.weight"] = _filters(
            outputs, channels, kernel_size, kernel_size, seed=len(weights)
        )
        noise = normal(4, outputs, seed=len(weights)) / 10
        for each, default, offsets in zip(_BATCH_NORM_PARAMETERS, (0, 1, 1, 0), noise, strict=True):
            weights[f"{norm}.{each}"] = default + offsets

    add("conv1", "bn1", 64, 3, 7)
    for name, channels, outputs, stride in _blocks():
        add(f"{name}.conv1", f"{name}.bn1", outputs, channels, 3)
        add(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3)
        if stride > 1:
            add(f"{name}.downsample.0", f"{name}.downsample.1", outputs, channels, 1)
    return weights


def _prepare_peer(
    library: Library,
    function: Callable[..., Any],
    weights: Weights,
    x: Any,
    dtype: str,
    is_replayed: bool = False,
) -> Callable[[], Any] | None:
    """The call `function(layers, weights, x)` in PyTorch, or in NumPy after widening to float32."""
    arrays = {name: each.astype(dtype) for name, each in {**weights, "x": x}.items()}
    if library.name == "numpy":
        widened = {name: each.astype(np.float32) for name, each in arrays.items()}
        return lambda: function(_NUMPY_LAYERS, widened, widened["x"])
    if library.name != "torch":
        return None
    torch = library.xp
    torch.backends.cudnn.benchmark = True

    def prepare_in_format(memory_format: Any) -> Callable[[], Any]:
        tensors = {name: library.upload(each) for name, each in arrays.items()}
        tensors |= {
            name: t.to(memory_format=memory_format) for name, t in tensors.items() if t.ndim == 4
        }

        def call() -> Any:
            with torch.inference_mode():
                return function(torch.nn.functional, tensors, tensors["x"])

        return library.capture(call) if is_replayed and library.capture else call

    calls = map(prepare_in_format, (torch.channels_last, torch.contiguous_format))
    return min(calls, key=functools.partial(seconds_per_call, library))


def _network(batch: int, side: int, *, is_replayed: bool, target: float | None) -> Case:
    def prepare(library: Library) -> Callable[[], Any] | None:
        images = normal(batch, 3, side, side)
        if library.name != "vkarray":
            return _prepare_peer(
                library, _resnet, _resnet_weights(), images, "float16", is_replayed
            )
        from examples.residual_network import ResNet

        weights = {name: each.astype(np.float16) for name, each in _resnet_weights().items()}
        network = ResNet(weights, "float16")
        x = vk.asarray(images, dtype=vk.float16, storage="texture3d")
        return functools.partial(vk.capture(network) if is_replayed else network, x)

    name = f"ResNet-18 float16, batch {batch}{', replayed' if is_replayed else ''}"
    work = {"float16": _FLOPS_PER_IMAGE * batch * (side / 224) ** 2}
    return Case(name, prepare, target=target, peers=("torch",), tolerance=3e-3, work=work)


def _layer(
    shape: tuple[int, ...], outputs: int, kernel_size: int, stride: int, dtype: str, groups: int = 1
) -> Case:
    def convolve(layers: Any, weights: dict[str, Any], x: Any) -> Any:
        return layers.conv2d(x, weights["weight"], None, stride, kernel_size // 2, groups=groups)

    def prepare(library: Library) -> Callable[[], Any] | None:
        x, weight = normal(*shape), _filters(outputs, shape[1] // groups, kernel_size, kernel_size)
        if library.name != "vkarray":
            return _prepare_peer(library, convolve, {"weight": weight}, x, dtype)
        options: dict[str, Any] = {"stride": stride, "padding": kernel_size // 2, "groups": groups}
        layer = vk.nn.PackedConv2d(weight.astype(dtype), **options)
        return functools.partial(layer, vk.asarray(x, dtype=dtype, storage="texture3d"))

    output_label = "depthwise" if groups > 1 else f"to {outputs}"
    name = f"conv2d {kernel_size}x{kernel_size} {'x'.join(map(str, shape))} {output_label} {dtype}"
    output_elements = math.prod(shape) // shape[1] * outputs // stride**2
    moved_bytes = (math.prod(shape) + output_elements) * np.dtype(dtype).itemsize
    work = {dtype: 2 * output_elements * kernel_size**2 * shape[1] // groups}
    return Case(
        name,
        prepare,
        target=None,
        peers=("torch",),
        moved_bytes=moved_bytes,
        tolerance=1e-3,
        work=work,
    )


def cases(small: bool) -> Iterator[Case]:
    batch, side = (2, scale_size(32, 2)) if small else (64, 224)
    yield _network(1, side, is_replayed=False, target=None)
    yield _network(1, side, is_replayed=True, target=1.5)
    yield _network(batch, side, is_replayed=False, target=0.35)
    yield _layer((batch, 3, side, side), outputs=64, kernel_size=7, stride=2, dtype="float16")
    yield _layer(
        (batch, 64, side // 4, side // 4), outputs=64, kernel_size=3, stride=1, dtype="float16"
    )
    yield _layer(
        (batch, 256, side // 16, side // 16), outputs=256, kernel_size=3, stride=1, dtype="float16"
    )
    yield _layer(
        (batch, 256, side // 16, side // 16), outputs=256, kernel_size=3, stride=1, dtype="float32"
    )
    yield _layer(
        (batch, 256, side // 4, side // 4), outputs=64, kernel_size=1, stride=1, dtype="float16"
    )
    yield _layer(
        (batch, 144, side // 4, side // 4),
        outputs=144,
        kernel_size=3,
        stride=1,
        dtype="float16",
        groups=144,
    )
