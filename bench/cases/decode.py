"""Decoding one token with a model of Llama 3 8B's shapes and random int4 weights, at batch size 1.

A call runs the model on a token, takes the argmax of the logits and reads it back, as a chat does.
In one case both libraries run eagerly. In the other, vkarray replays a capture and PyTorch a CUDA
graph.
"""

import functools
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vkarray as vk
from bench.harness import Case, normal, scale_size
from bench.libraries import Library
from examples.llama import Config, Llama

_GROUP_SIZE = 128
# Each row of a weight is one of this many random rows, which keeps set-up and the reference cheap.
_DISTINCT_ROWS = 251
# The tokens that are already in the KV cache, and how many it can hold.
_CONTEXT, _CAPACITY = 512, 1024
_TOKEN = 7
_EMBEDDING = "model.embed_tokens.weight"


def _config(small: bool) -> Config:
    keys = "hidden_size", "intermediate_size", "num_hidden_layers", "vocab_size"
    sizes = (
        (scale_size(256, 2), scale_size(896, 2), 2, scale_size(2000, 2))
        if small
        else (4096, 14336, 32, 128256)
    )
    heads = {"num_attention_heads": 8 if small else 32, "num_key_value_heads": 2 if small else 8}
    other_settings = {"max_position_embeddings": 8192, "rope_theta": 5e5, "rms_norm_eps": 1e-5}
    return Config.parse(dict(zip(keys, sizes, strict=True)) | heads | other_settings)


@functools.cache
def _distinct_rows(
    features: int,
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]:
    """Random int4 rows of about unit norm: (packed values, scales and zeros, dequantised values).

    The scales and zeros are exactly representable in both float16 and bfloat16.
    """
    rng = np.random.default_rng(0)
    packed = rng.integers(0, 256, (_DISTINCT_ROWS, features // 2), np.uint8)
    numerators = rng.integers(64, 128, (features // _GROUP_SIZE, _DISTINCT_ROWS, 1))
    scales = np.float32(numerators / 2 ** (9 + features.bit_length() // 2))
    centred_nibbles = (
        np.stack([packed >> 4, packed & 15], -1).reshape(_DISTINCT_ROWS, -1, _GROUP_SIZE) - 7.5
    )
    decoded = np.float32(centred_nibbles * scales.transpose(1, 0, 2)).reshape(
        _DISTINCT_ROWS, features
    )
    return packed, np.concatenate([scales, scales / 2], -1), decoded


def _row_indices(name: str, outputs: int) -> NDArray[np.int64]:
    """For each row of the weight `name`, its index among the distinct rows."""
    return np.random.default_rng(zlib.crc32(name.encode())).integers(_DISTINCT_ROWS, size=outputs)


def _norm_weight(config: Config) -> NDArray[np.float32]:
    return 1 + np.arange(config.hidden_size, dtype=np.float32) % 3 / 4


def _kv_cache(config: Config) -> NDArray[np.float32]:
    """The contents of every layer's cache: the key heads, then the value heads."""
    return normal(2 * config.kv_heads, _CAPACITY, config.head_size)


@functools.cache
def _reference(config: Config) -> NDArray[np.float32]:
    """The logits, computed with NumPy."""
    shapes, kv_cache = config.shapes(), _kv_cache(config)[:, :_CONTEXT]
    rotation = np.exp(1j * _CONTEXT * np.array(config.frequencies))

    def linear(x: Any, name: str) -> Any:
        outputs, features = shapes[f"{name}.weight"]
        _, _, decoded = _distinct_rows(features)
        return (decoded @ np.float32(x))[_row_indices(f"{name}.weight", outputs)]

    def norm(x: Any) -> Any:
        return x / np.sqrt(np.mean(x * x) + config.eps) * _norm_weight(config)

    def rotary(x: Any) -> Any:
        a, b = np.split(x, 2, axis=-1)
        return np.concatenate([((a + 1j * b) * rotation).real, ((a + 1j * b) * rotation).imag], -1)

    _, _, embeddings = _distinct_rows(config.hidden_size)
    x = embeddings[_row_indices(_EMBEDDING, config.vocab_size)[_TOKEN]]
    for layer in range(config.layers):
        attention, mlp = (f"model.layers.{layer}.{block}" for block in ("self_attn", "mlp"))
        heads = config.kv_heads, -1, config.head_size
        q, k, v = (linear(norm(x), f"{attention}.{n}_proj").reshape(heads) for n in "qkv")
        new_kv = np.concatenate([rotary(k), v])
        keys, values = np.split(np.concatenate([kv_cache, new_kv], 1), 2)
        weights = np.exp(rotary(q) @ keys.mT / config.head_size**0.5)
        x = x + linear(
            (weights @ values / weights.sum(-1, keepdims=True)).ravel(), f"{attention}.o_proj"
        )
        gate, up = (linear(norm(x), f"{mlp}.{n}_proj") for n in ("gate", "up"))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, f"{mlp}.down_proj")
    return linear(norm(x), "lm_head")[None]


def random_llama(config: Config, dtype: Any = vk.float16) -> Llama:
    """The model of examples/llama.py, with weights that are made on the device."""
    uploaded = functools.cache(
        lambda features: [vk.asarray(each, storage="buffer") for each in _distinct_rows(features)]
    )

    def weight(name: str, shape: tuple[int, ...]) -> Any:
        if len(shape) == 1:
            return vk.asarray(_norm_weight(config), dtype)
        rows, (packed, scales_and_zeros, decoded) = _row_indices(name, shape[0]), uploaded(shape[1])
        if name == _EMBEDDING:
            return decoded.astype(dtype)[rows]
        return vk.nn.Int4Weight.from_packed(packed[rows], scales_and_zeros[:, rows], _GROUP_SIZE)

    shapes = {name: shape for name, shape in config.shapes().items() if config.needs(name)}

    def read(prefix: str) -> dict[str, Any]:
        names = [name for name in shapes if name.startswith(prefix)]
        return {name.removeprefix(prefix): weight(name, shapes[name]) for name in names}

    return Llama(config, read, dtype=dtype)


def _vkarray_step(config: Config, captured: bool) -> Callable[[], Any]:
    model, token = random_llama(config), vk.asarray([_TOKEN])
    cache, kv_cache = model.cache(_CAPACITY), vk.asarray(_kv_cache(config), storage="buffer")
    for layer in cache.layers:
        layer[...] = kv_cache

    def step(token: vk.VkTensor) -> vk.VkTensor:
        cache.length[...] = _CONTEXT
        return model(token, cache)

    return functools.partial(vk.capture(step) if captured else step, token)


def _torch_step(torch: Any, config: Config, compiled: bool) -> Callable[[], Any]:
    """The same model in PyTorch, with the same concatenated projections.

    The context length is a constant, so it needs no attention mask. If `compiled`, torch.compile
    fuses the steps between the products, as the options of vkarray's layers do.
    """
    c, functional, shapes = config, torch.nn.functional, config.shapes()

    def upload(array: NDArray[Any]) -> Any:
        x = torch.from_numpy(array).cuda()
        return x.bfloat16() if x.is_floating_point() else x

    uploaded = functools.cache(lambda features: [upload(each) for each in _distinct_rows(features)])

    def linear(*names: str) -> Callable[[Any], Any]:
        names = tuple(f"{name}.weight" for name in names)
        rows = upload(np.concatenate([_row_indices(name, shapes[name][0]) for name in names]))
        packed, scales_and_zeros, _ = uploaded(shapes[names[0]][1])
        packed = torch._convert_weight_to_int4pack(packed[rows], 8)
        scales_and_zeros = scales_and_zeros[:, rows].contiguous()
        return lambda x: torch._weight_int4pack_mm(x, packed, _GROUP_SIZE, scales_and_zeros)

    def layer(name: str) -> tuple[Any, ...]:
        return (
            linear(*(f"{name}.self_attn.{n}_proj" for n in "qkv")),
            linear(f"{name}.self_attn.o_proj"),
            linear(f"{name}.mlp.gate_proj", f"{name}.mlp.up_proj"),
            linear(f"{name}.mlp.down_proj"),
            kv_cache.clone(),
        )

    kv_cache, norm_weight = upload(_kv_cache(c)), upload(_norm_weight(c))
    token = upload(np.array([_TOKEN]))
    layers, head = [layer(f"model.layers.{n}") for n in range(c.layers)], linear("lm_head")
    _, _, embeddings = uploaded(c.hidden_size)
    table = embeddings[upload(_row_indices(_EMBEDDING, c.vocab_size))]
    # Negating the first half of the frequencies gives `sin` the signs that the rotation needs.
    frequencies = torch.zeros(c.heads + 2 * c.kv_heads, c.head_size, device="cuda")
    frequencies[: c.heads + c.kv_heads] = torch.tensor(
        [-f for f in c.frequencies] + [*c.frequencies]
    )

    fused = functools.partial(torch.compile, dynamic=False) if compiled else lambda f: f

    def add_and_norm(x: Any, y: Any) -> Any:
        x = x + y
        return x, functional.rms_norm(x, (c.hidden_size,), norm_weight, c.eps)

    def rotate_and_append(heads: Any, cos: Any, sin: Any, new_row: Any) -> Any:
        heads = torch.addcmul(heads * cos, heads.roll(c.head_size // 2, -1), sin)
        new_row.copy_(heads[c.heads :])
        return heads[None, : c.heads, None]

    def swiglu(gate_up: Any) -> Any:
        gate, up = gate_up.chunk(2, 1)
        return functional.silu(gate) * up

    add_norm, rotate, activate = map(fused, (add_and_norm, rotate_and_append, swiglu))

    @torch.inference_mode()
    def step() -> Any:
        x, angles = functional.embedding(token, table), _CONTEXT * frequencies
        cos, sin = angles.cos().bfloat16(), angles.sin().bfloat16()
        normed = functional.rms_norm(x, (c.hidden_size,), norm_weight, c.eps)
        for qkv, out, gate_up, down, cached in layers:
            queries = rotate(qkv(normed).view(-1, c.head_size), cos, sin, cached[:, _CONTEXT])
            keys, values = cached[None, :, : _CONTEXT + 1].chunk(2, 1)
            attended = functional.scaled_dot_product_attention(
                queries, keys, values, enable_gqa=True
            )
            x, normed = add_norm(x, out(attended.view(1, -1)))
            x, normed = add_norm(x, down(activate(gate_up(normed))))
        return head(normed)

    return step


def _prepare(config: Config, captured: bool, library: Library) -> Callable[[], Any] | None:
    if library.name == "vkarray":
        step = _vkarray_step(config, captured)
    elif library.name == "torch" and library.capture:  # it has one only with CUDA
        step = _torch_step(library.xp, config, compiled=captured)
        step = library.capture(step) if captured else step
    else:
        return None

    def call() -> Any:
        logits = step()
        int(logits.argmax())
        return logits

    return call


def cases(small: bool) -> Iterator[Case]:
    config = _config(small)
    matrices = [shape for name, shape in config.shapes().items() if len(shape) == 2]
    # The embedding table is left out, since only one of its rows is read.
    weight_count = (
        sum(rows * columns for rows, columns in matrices) - config.vocab_size * config.hidden_size
    )
    for mode, captured in (("eager", False), ("CUDA graph", True)):
        yield Case(
            f"decode {weight_count / 1e9:.2g}B int4, {_CONTEXT} cached; {mode}",
            functools.partial(_prepare, config, captured),
            min_rate=430 if captured else None,
            peers=("torch",),
            # Half a byte for each weight, and a 16-bit scale and zero for each group.
            moved_bytes=weight_count // 2 + 4 * weight_count // _GROUP_SIZE,
            tolerance=1e-2,  # every layer rounds to float16 several times
            reference=functools.partial(_reference, config),
        )
