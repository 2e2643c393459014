"""A Llama-style language model on vkarray's public API, from a folder in the Hugging Face layout.

When decoding one token at a time, each dispatch waits for the previous one. So the layers are
written to need few dispatches.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import vkarray as vk
from vkarray import nn

# A prompt is processed in chunks of this many tokens, which bounds the memory of its activations.
PREFILL_CHUNK = 512
# The storage of int4 weights. On an H100 a decode step takes 4% longer with textures.
STORAGE = "buffer"


@dataclass(frozen=True)
class Config:
    """The model's hyperparameters."""

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    max_context: int  # the longest sequence that the model supports, in tokens
    eps: float  # of the RMS norms
    frequencies: tuple  # of the rotary embedding, in radians per token, for each channel pair
    tied_embeddings: bool = False  # whether the output projection is the embedding table
    biased_projections: tuple = ()  # the projections that must have a bias

    @classmethod
    def read(cls, folder):
        file = Path(folder) / "config.json"
        try:
            return cls.parse(json.loads(file.read_bytes()))
        except KeyError as error:
            raise ValueError(f"{file}: the setting {error} is missing") from None
        except (ValueError, TypeError, AttributeError) as error:
            raise ValueError(f"{file}: {error}") from None

    @classmethod
    def parse(cls, raw):
        """Parse the contents of config.json. A setting that is not implemented is a ValueError."""
        settings = {key: value for key, value in raw.items() if value is not None}
        kind = _one_of(settings, "model_type", "llama", "mistral", "qwen2")
        _one_of(settings, "hidden_act", "silu", "swish")
        _one_of(settings, "rope_interleaved", False)
        _one_of(settings, "use_sliding_window", False)
        for layer_type in settings.get("layer_types", ()):
            _one_of({"layer_types": layer_type}, "layer_types", "full_attention")

        hidden_size = _positive_int(settings, "hidden_size")
        heads = _positive_int(settings, "num_attention_heads")
        kv_heads = _positive_int(settings, "num_key_value_heads", heads)
        head_size = _positive_int(settings, "head_dim", hidden_size // heads)
        if heads % kv_heads or head_size % 2:
            raise ValueError(
                f"{heads} heads of size {head_size} must be of even size, and share {kv_heads} "
                "key and value heads evenly"
            )
        max_context = _positive_int(settings, "max_position_embeddings", 2048)
        if kind == "mistral" and raw.get("sliding_window", 4096) is not None:
            # A sliding window masks nothing in a sequence that fits in it, so limit the context.
            max_context = min(max_context, _positive_int(settings, "sliding_window", 4096))
        biased_projections = ("q", "k", "v") if kind == "qwen2" else ()
        if kind == "llama":
            biased_projections += ("q", "k", "v", "o") if settings.get("attention_bias") else ()
            biased_projections += ("gate", "up", "down") if settings.get("mlp_bias") else ()
        return cls(
            vocab_size=_positive_int(settings, "vocab_size"),
            hidden_size=hidden_size,
            intermediate_size=_positive_int(settings, "intermediate_size"),
            layers=_positive_int(settings, "num_hidden_layers"),
            heads=heads,
            kv_heads=kv_heads,
            head_size=head_size,
            max_context=max_context,
            eps=float(settings.get("rms_norm_eps", 1e-6)),
            frequencies=tuple(_rope_frequencies(settings, head_size)),
            tied_embeddings=bool(settings.get("tie_word_embeddings")),
            biased_projections=biased_projections,
        )

    def shapes(self):
        """The shape of each weight that the model can use, by name."""
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        shapes = {"model.norm.weight": (self.hidden_size,)}
        for name in ("model.embed_tokens.weight", "lm_head.weight"):
            shapes[name] = self.vocab_size, self.hidden_size
        for number in range(self.layers):
            layer = f"model.layers.{number}"
            for norm in ("input_layernorm", "post_attention_layernorm"):
                shapes[f"{layer}.{norm}.weight"] = (self.hidden_size,)
            for name, shape in {
                "self_attn.q_proj": (queries, self.hidden_size),
                "self_attn.k_proj": (keys, self.hidden_size),
                "self_attn.v_proj": (keys, self.hidden_size),
                "self_attn.o_proj": (self.hidden_size, queries),
                "mlp.gate_proj": (self.intermediate_size, self.hidden_size),
                "mlp.up_proj": (self.intermediate_size, self.hidden_size),
                "mlp.down_proj": (self.hidden_size, self.intermediate_size),
            }.items():
                shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
        return shapes

    def needs(self, name):
        """Whether a checkpoint must have the weight `name`. Other biases are optional."""
        if name.endswith(".bias"):
            return name.split(".")[-2].removesuffix("_proj") in self.biased_projections
        return not (self.tied_embeddings and name == "lm_head.weight")


def _one_of(settings, key, *supported):
    """The setting `key`, which must be one of `supported`. The first of those is the default."""
    value = settings.get(key, supported[0])
    if value not in supported:
        raise ValueError(f"{key} {value!r} is not supported, only {', '.join(map(str, supported))}")
    return value


def _positive_int(settings, key, default=None):
    value = settings[key] if default is None else settings.get(key, default)
    if type(value) is not int or value < 1:
        raise ValueError(f"{key} is {value!r}, but must be a positive integer")
    return value


def _rope_frequencies(settings, head_size):
    """The rotary embedding's frequencies, after the config's `rope_scaling`."""
    rope = {
        key: settings[key] for key in ("rope_theta", "partial_rotary_factor") if key in settings
    }
    rope |= settings.get("rope_scaling") or settings.get("rope_parameters", {})
    rope.setdefault("rope_type", rope.get("type", "default"))
    _one_of(rope, "partial_rotary_factor", 1)
    kind = _one_of(rope, "rope_type", "default", "linear", "llama3")
    base = float(rope.get("rope_theta", 10000)) ** -(np.arange(0, head_size, 2) / head_size)
    if kind == "default":
        return base
    scaled = base / rope["factor"]
    if kind == "linear":
        return scaled
    # Llama 3's scaling keeps the frequencies that rotate many times within the original context,
    # divides the low ones by the factor, and interpolates between the two.
    rotations = rope["original_max_position_embeddings"] * base / math.tau
    blend = np.interp(rotations, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
    return blend * base + (1 - blend) * scaled


class Linear:
    """The projections `names` of one input, concatenated where possible so that they take one call.

    With a `group_size`, the first call quantises float weights to int4, calibrated on its input.
    """

    def __init__(self, weights, names, dtype, group_size):
        matrices = [weights[f"{name}.weight"] for name in names]
        self.bias = None
        if any(f"{name}.bias" in weights for name in names):
            zeros = [vk.zeros(matrix.shape[0], dtype=dtype) for matrix in matrices]
            biases = map(weights.get, (f"{name}.bias" for name in names), zeros)
            self.bias = vk.concat(list(biases)).astype(dtype)
        self._group_size = group_size
        self.matrices = _concat_weights(
            matrices if group_size else [_cast_unless_int4(matrix, dtype) for matrix in matrices]
        )

    def __call__(self, x, *, norm_weight=None, eps=0.0, swiglu=False, residual=None):
        """Optionally with an RMS norm before the product, and SwiGLU or a residual after it."""
        bias, first, *others = self.bias, *self.matrices
        if residual is not None and bias is None and len(x) == 1:
            bias, residual = residual[0], None  # adding one row as the bias saves a dispatch
        if isinstance(first, nn.Int4Weight) and not others:
            y = nn.linear_int4(x, first, bias, norm_weight=norm_weight, eps=eps, swiglu=swiglu)
        else:
            y = self._project(
                x if norm_weight is None else nn.rms_norm(x, norm_weight, eps=eps), bias
            )
            if swiglu:
                gate, up = vk.split(y, 2, axis=1)
                y = nn.silu(gate) * up
        return y if residual is None else y + residual

    def _project(self, x, bias):
        if self._group_size:
            self._quantize(vk.sum(vk.square(x.astype(vk.float32)), axis=0))
        if len(self.matrices) == 1:
            return _project(x, self.matrices[0], bias)
        y = vk.concat([_project(x, matrix) for matrix in self.matrices], axis=1)
        return y if bias is None else y + bias

    def _quantize(self, importance):
        for i, matrix in enumerate(self.matrices):
            if not isinstance(matrix, nn.Int4Weight):
                self.matrices[i] = nn.quantize_int4(
                    matrix, self._group_size, STORAGE, importance=importance
                )
        self._group_size = None


def _project(x, weight, bias=None):
    return (nn.linear_int4 if isinstance(weight, nn.Int4Weight) else nn.linear)(x, weight, bias)


def _cast_unless_int4(weight, dtype):
    return weight if isinstance(weight, nn.Int4Weight) else weight.astype(dtype, copy=False)


def _concat_weights(matrices):
    """A list of one concatenated weight, or `matrices` itself if they cannot be concatenated."""
    if len({type(matrix) for matrix in matrices}) > 1:
        return matrices
    if not isinstance(matrices[0], nn.Int4Weight):
        return [vk.concat(matrices)] if len(matrices) > 1 else matrices
    try:
        return [nn.Int4Weight.concat(matrices, STORAGE)]
    except ValueError:  # the checkpoint gives them different quantisation groups
        return matrices


class Step(NamedTuple):
    """The positions of a step's new tokens. All fields are on the device, so it can be captured."""

    length: vk.VkTensor  # of the sequence, including the new tokens
    cos: vk.VkTensor  # of the rotary angles
    sin: vk.VkTensor


class Layer:
    """A transformer block: self-attention, then a SwiGLU MLP, each with an RMS norm before it."""

    def __init__(self, config, weights, dtype, group_size):
        def linear(block, *names):
            return Linear(weights, [f"{block}.{name}_proj" for name in names], dtype, group_size)

        self.config = config
        self.attention_norm_weight = weights["input_layernorm.weight"]
        self.mlp_norm_weight = weights["post_attention_layernorm.weight"]
        self.qkv, self.out = linear("self_attn", "q", "k", "v"), linear("self_attn", "o")
        self.gate_up, self.down = linear("mlp", "gate", "up"), linear("mlp", "down")

    def __call__(self, x, step, kv_cache):
        """Apply the layer to `x`, of shape (tokens, hidden_size), and update `kv_cache`.

        `kv_cache` has shape (2 * kv_heads, capacity, head_size): the keys, then the values.
        """
        c = self.config
        heads = self.qkv(x, norm_weight=self.attention_norm_weight, eps=c.eps)
        heads = heads.reshape(len(x), c.heads + 2 * c.kv_heads, c.head_size).transpose(1, 0, 2)
        queries, keys, values = heads[: c.heads], heads[c.heads : -c.kv_heads], heads[-c.kv_heads :]
        caches = kv_cache[: c.kv_heads], kv_cache[c.kv_heads :]
        attended = nn.cached_attention(
            queries, keys, values, *caches, step.length, cos=step.cos, sin=step.sin
        )
        x = self.out(attended.transpose(1, 0, 2).reshape(len(x), c.heads * c.head_size), residual=x)
        gated = self.gate_up(x, norm_weight=self.mlp_norm_weight, eps=c.eps, swiglu=True)
        return self.down(gated, residual=x)


class Cache:
    """The KV cache of every layer. It has room for `capacity` tokens, and holds `length`."""

    def __init__(self, config, capacity, dtype):
        if capacity > config.max_context:
            raise ValueError(f"{capacity} tokens pass the model's context of {config.max_context}")
        shape = 2 * config.kv_heads, capacity, config.head_size
        self.layers = [vk.zeros(shape, dtype=dtype, storage="buffer") for _ in range(config.layers)]
        self.length = vk.zeros((), dtype=vk.int32)


class Llama:
    def __init__(
        self, config, read, *, dtype=vk.float32, sample=None, group_size=32, progress=None
    ):
        """`read(prefix)` returns the weights whose names start with `prefix`, with that removed.

        With a `sample` of a few dozen calibration tokens, float projections are quantised to int4.
        The sample passes through each layer as it is loaded, to find the input channels that are
        large and so matter most. An empty sample gives plain rounding.
        """
        self.config, self.dtype = config, dtype
        group_size = None if sample is None else group_size
        self._frequencies = vk.asarray(config.frequencies, vk.float32, storage="buffer")
        table = read("model.embed_tokens.")["weight"]
        self.embedding = _cast_unless_int4(table, dtype)
        if group_size:
            cache = Cache(config, len(sample), dtype)
            x, step = self._embed(sample, cache)

        self.layers = []
        for number in range(config.layers):
            layer = Layer(config, read(f"model.layers.{number}."), dtype, group_size)
            self.layers.append(layer)
            if group_size:
                x = layer(x, step, cache.layers[number])
            if progress:
                progress(number + 1, config.layers)
        self.norm_weight = read("model.norm.")["weight"]
        head = {"head.weight": read("lm_head.").get("weight", table)}
        self.head = Linear(head, ["head"], dtype, group_size)
        if group_size:
            self.logits(x)  # which quantises the output projection

    @classmethod
    def load(cls, folder, **options):
        """Load the model in `folder`. Only one layer at a time needs to be in memory as floats."""
        config, names = Config.read(folder), []
        shapes = config.shapes()
        nn.load_weights(folder, select=names.append)  # collects the names, and loads nothing
        if missing := [name for name in shapes if config.needs(name) and name not in names]:
            raise ValueError(f"{folder}: the weight {missing[0]!r} is missing")
        for name in names:
            if name not in shapes and not name.endswith("rotary_emb.inv_freq"):
                raise ValueError(f"{folder}: a Llama has no use for the weight {name!r}")

        def read(prefix):
            found = nn.load_weights(folder, select=lambda n: n in shapes and n.startswith(prefix))
            for name, weight in found.items():
                if weight.shape != shapes[name]:
                    raise ValueError(
                        f"{folder}: {name!r} has shape {weight.shape}, "
                        f"but config.json gives it {shapes[name]}"
                    )
            return {name.removeprefix(prefix): weight for name, weight in found.items()}

        return cls(config, read, **options)

    def cache(self, capacity):
        return Cache(self.config, capacity, self.dtype)

    def _embed(self, tokens, cache):
        x = nn.embedding(tokens, self.embedding).astype(self.dtype, copy=False)
        positions = cache.length + vk.arange(len(x), dtype=vk.int32)
        angles = positions.astype(vk.float32).reshape(len(x), 1) * self._frequencies
        return x, Step(cache.length + len(x), vk.cos(angles), vk.sin(angles))

    def hidden_states(self, tokens, cache):
        """Append `tokens` to the sequence in `cache`, and return the last layer's output."""
        x, step = self._embed(tokens, cache)
        for layer, kv_cache in zip(self.layers, cache.layers, strict=True):
            x = layer(x, step, kv_cache)
        cache.length[...] = step.length
        return x

    def logits(self, states):
        return self.head(states, norm_weight=self.norm_weight, eps=self.config.eps)

    def __call__(self, tokens, cache=None):
        """For each of `tokens`, the logits of the token after it."""
        return self.logits(self.hidden_states(tokens, cache or self.cache(len(tokens))))

    def generate(self, prompt, max_tokens, sampler=None):
        """Yield `max_tokens` tokens that follow `prompt`. `sampler` maps logits to a token."""
        if not len(prompt):
            raise ValueError("the prompt has no tokens")
        sampler = sampler or (lambda logits: vk.argmax(logits, axis=-1))
        cache = self.cache(len(prompt) + max_tokens)
        for start in range(0, len(prompt), PREFILL_CHUNK):
            states = self.hidden_states(prompt[start : start + PREFILL_CHUNK], cache)
        decode = vk.capture(lambda token: self(token, cache))
        token = None
        for _ in range(max_tokens):
            token = sampler(self.logits(states[-1:]) if token is None else decode(token))
            yield int(token[0])
