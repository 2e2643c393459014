"""A Llama-style language model on vkarray's public API, from a folder in the Hugging Face layout.

At one token a step, each dispatch waits for the one before, so a layer is written to need few.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import vkarray as vk
from vkarray import nn

# A prompt is read in pieces of this many tokens, which bounds the memory of its activations.
PIECE = 512
# For int4 weights. On an H100 a step takes 4% longer with textures.
STORAGE = "buffer"


@dataclass(frozen=True)
class Config:
    vocabulary: int
    width: int
    mlp_width: int
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    context: int  # the most tokens that the model may see
    eps: float
    frequencies: tuple  # how far each pair of a head turns from one token to the next
    tied: bool = False  # whether the embedding also makes the logits
    biased: tuple = ()  # the projections that must have a bias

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
    def parse(cls, settings):
        """From the contents of config.json. What would need other arithmetic is refused."""
        given = {key: value for key, value in settings.items() if value is not None}
        kind = _one_of(given, "model_type", "llama", "mistral", "qwen2")
        _one_of(given, "hidden_act", "silu", "swish")
        _one_of(given, "rope_interleaved", False)
        _one_of(given, "use_sliding_window", False)
        for layer_type in given.get("layer_types", ()):
            _one_of({"layer_types": layer_type}, "layer_types", "full_attention")

        width, heads = _count(given, "hidden_size"), _count(given, "num_attention_heads")
        kv_heads = _count(given, "num_key_value_heads", heads)
        head_size = _count(given, "head_dim", width // heads)
        if heads % kv_heads or head_size % 2:
            raise ValueError(
                f"{heads} heads of size {head_size} must be of even size, and share {kv_heads} "
                "key and value heads evenly"
            )
        context = _count(given, "max_position_embeddings", 2048)
        if kind == "mistral" and settings.get("sliding_window", 4096) is not None:
            # Until a text outgrows the window, it hides nothing.
            context = min(context, _count(given, "sliding_window", 4096))
        biased = ("q", "k", "v") if kind == "qwen2" else ()
        if kind == "llama":
            biased += ("q", "k", "v", "o") if given.get("attention_bias") else ()
            biased += ("gate", "up", "down") if given.get("mlp_bias") else ()
        return cls(
            vocabulary=_count(given, "vocab_size"),
            width=width,
            mlp_width=_count(given, "intermediate_size"),
            layers=_count(given, "num_hidden_layers"),
            heads=heads,
            kv_heads=kv_heads,
            head_size=head_size,
            context=context,
            eps=float(given.get("rms_norm_eps", 1e-6)),
            frequencies=tuple(_frequencies(given, head_size)),
            tied=bool(given.get("tie_word_embeddings")),
            biased=biased,
        )

    def shapes(self):
        """The shape of each weight that the model can use, by name."""
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        shapes = {"model.norm.weight": (self.width,)}
        for name in ("model.embed_tokens.weight", "lm_head.weight"):
            shapes[name] = self.vocabulary, self.width
        for number in range(self.layers):
            layer = f"model.layers.{number}"
            for norm in ("input_layernorm", "post_attention_layernorm"):
                shapes[f"{layer}.{norm}.weight"] = (self.width,)
            for name, shape in {
                "self_attn.q_proj": (queries, self.width),
                "self_attn.k_proj": (keys, self.width),
                "self_attn.v_proj": (keys, self.width),
                "self_attn.o_proj": (self.width, queries),
                "mlp.gate_proj": (self.mlp_width, self.width),
                "mlp.up_proj": (self.mlp_width, self.width),
                "mlp.down_proj": (self.width, self.mlp_width),
            }.items():
                shapes |= {f"{layer}.{name}.weight": shape, f"{layer}.{name}.bias": shape[:1]}
        return shapes

    def needs(self, name):
        """Whether a checkpoint must have this one of `shapes`. Any projection may have a bias."""
        if name.endswith(".bias"):
            return name.split(".")[-2].removesuffix("_proj") in self.biased
        return not (self.tied and name == "lm_head.weight")


def _one_of(given, key, *supported):
    """A setting, whose default is the first that is `supported`."""
    value = given.get(key, supported[0])
    if value not in supported:
        raise ValueError(f"{key} {value!r} is not supported, only {', '.join(map(str, supported))}")
    return value


def _count(given, key, default=None):
    value = given[key] if default is None else given.get(key, default)
    if type(value) is not int or value < 1:
        raise ValueError(f"{key} is {value!r}, but must be a positive integer")
    return value


def _frequencies(given, head_size):
    rope = {key: given[key] for key in ("rope_theta", "partial_rotary_factor") if key in given}
    rope |= given.get("rope_scaling") or given.get("rope_parameters", {})
    rope.setdefault("rope_type", rope.get("type", "default"))
    _one_of(rope, "partial_rotary_factor", 1)
    kind = _one_of(rope, "rope_type", "default", "linear", "llama3")
    plain = float(rope.get("rope_theta", 10000)) ** -(np.arange(0, head_size, 2) / head_size)
    if kind == "default":
        return plain
    slowed = plain / rope["factor"]
    if kind == "linear":
        return slowed
    # Pairs that turned many times within the original context keep their speed, and slow ones slow.
    turns = rope["original_max_position_embeddings"] * plain / math.tau
    kept = np.interp(turns, (rope["low_freq_factor"], rope["high_freq_factor"]), (0, 1))
    return kept * plain + (1 - kept) * slowed


class Linear:
    """The projections `names` of one input, joined where they can be, so that they take one call.

    With a `group_size`, float weights become int4 at the first call, fitted to its input.
    """

    def __init__(self, weights, names, dtype, group_size):
        parts = [weights[f"{name}.weight"] for name in names]
        self.bias = None
        if any(f"{name}.bias" in weights for name in names):
            zeros = [vk.zeros(part.shape[0], dtype=dtype) for part in parts]
            biases = map(weights.get, (f"{name}.bias" for name in names), zeros)
            self.bias = vk.concat(list(biases)).astype(dtype)
        self._group_size = group_size
        self.parts = _joined(parts if group_size else [_in_dtype(part, dtype) for part in parts])

    def __call__(self, x, residual=None):
        if self._group_size:
            self._quantize(vk.sum(vk.square(x.astype(vk.float32)), axis=0))
        bias = self.bias
        if residual is not None and bias is None and len(x) == 1:
            bias, residual = residual[0], None  # one row can be added as a bias, for no dispatch
        if len(self.parts) == 1:
            y = _project(x, self.parts[0], bias)
        else:
            y = vk.concat([_project(x, part) for part in self.parts], axis=1)
            y = y if bias is None else y + bias
        return y if residual is None else y + residual

    def _quantize(self, importance):
        for at, part in enumerate(self.parts):
            if not isinstance(part, nn.Int4Weight):
                self.parts[at] = nn.quantize_int4(
                    part, self._group_size, STORAGE, importance=importance
                )
        self._group_size = None


def _project(x, weight, bias=None):
    return (nn.linear_int4 if isinstance(weight, nn.Int4Weight) else nn.linear)(x, weight, bias)


def _in_dtype(weight, dtype):
    return weight if isinstance(weight, nn.Int4Weight) else weight.astype(dtype, copy=False)


def _joined(parts):
    if len({type(part) for part in parts}) > 1:
        return parts
    if not isinstance(parts[0], nn.Int4Weight):
        return [vk.concat(parts)] if len(parts) > 1 else parts
    try:
        return [nn.Int4Weight.concat(parts, STORAGE)]
    except ValueError:  # their checkpoint grouped them in different ways
        return parts


class Step(NamedTuple):
    """Where some new tokens stand in their text. It is all on the device, so it can be captured."""

    positions: vk.VkTensor
    length: vk.VkTensor  # of the text, with them
    cos: vk.VkTensor
    sin: vk.VkTensor


class Layer:
    def __init__(self, config, weights, dtype, group_size):
        def linear(block, *names):
            return Linear(weights, [f"{block}.{name}_proj" for name in names], dtype, group_size)

        self.config = config
        self.attention_gain = weights["input_layernorm.weight"]
        self.mlp_gain = weights["post_attention_layernorm.weight"]
        self.qkv, self.out = linear("self_attn", "q", "k", "v"), linear("self_attn", "o")
        self.gate_up, self.down = linear("mlp", "gate", "up"), linear("mlp", "down")

    def __call__(self, x, step, memory):
        """`x` is (tokens, width). `memory` is (heads, capacity, head size): keys, then values."""
        c = self.config
        heads = self.qkv(nn.rms_norm(x, self.attention_gain, eps=c.eps))
        heads = heads.reshape(len(x), c.heads + 2 * c.kv_heads, c.head_size)
        heads = nn.rotary_embedding(heads, step.cos, step.sin).transpose(1, 0, 2)
        memory[:, step.positions] = heads[c.heads :]
        queries, keys, values = heads[: c.heads], memory[: c.kv_heads], memory[c.kv_heads :]
        seen = nn.scaled_dot_product_attention(
            queries, keys, values, is_causal=True, key_length=step.length
        )
        x = self.out(seen.transpose(1, 0, 2).reshape(len(x), c.heads * c.head_size), residual=x)
        both = self.gate_up(nn.rms_norm(x, self.mlp_gain, eps=c.eps))
        return self.down(nn.silu(both[:, : c.mlp_width]) * both[:, c.mlp_width :], residual=x)


class Cache:
    """Room for the keys and values of `capacity` tokens, of which `length` are filled."""

    def __init__(self, config, capacity, dtype):
        if capacity > config.context:
            raise ValueError(f"{capacity} tokens pass the model's context of {config.context}")
        shape = 2 * config.kv_heads, capacity, config.head_size
        self.layers = [vk.zeros(shape, dtype=dtype, storage="buffer") for _ in range(config.layers)]
        self.length = vk.zeros((), dtype=vk.int32)


class Llama:
    def __init__(
        self, config, read, *, dtype=vk.float32, sample=None, group_size=32, progress=None
    ):
        """`read(prefix)` gives the weights whose names start so, without that start.

        With a `sample` of a few dozen tokens, float projections become int4. The sample passes
        through each layer as that is read, to show which inputs are large and so matter most.
        An empty one gives plain rounding.
        """
        self.config, self.dtype = config, dtype
        group_size = None if sample is None else group_size
        # Values turn at a speed of zero, so one call does for queries, keys and values.
        speeds = np.zeros((config.heads + 2 * config.kv_heads, config.head_size // 2), np.float32)
        speeds[: config.heads + config.kv_heads] = config.frequencies
        self._speeds = vk.asarray(speeds, storage="buffer")
        table = read("model.embed_tokens.")["weight"]
        self.embedding = _in_dtype(table, dtype)
        if group_size:
            cache = Cache(config, len(sample), dtype)
            x, step = self._start(sample, cache)

        self.layers = []
        for number in range(config.layers):
            layer = Layer(config, read(f"model.layers.{number}."), dtype, group_size)
            self.layers.append(layer)
            if group_size:
                x = layer(x, step, cache.layers[number])
            if progress:
                progress(number + 1, config.layers)
        self.gain = read("model.norm.")["weight"]
        head = {"head.weight": read("lm_head.").get("weight", table)}
        self.head = Linear(head, ["head"], dtype, group_size)
        if group_size:
            self.logits(x)

    @classmethod
    def load(cls, folder, **options):
        """The model in `folder`, a layer at a time, so that it need never be whole in floats."""
        config, names = Config.read(folder), []
        shapes = config.shapes()
        nn.load_weights(folder, select=names.append)  # which lists them, and reads none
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

    def _start(self, tokens, cache):
        x = nn.embedding(tokens, self.embedding).astype(self.dtype, copy=False)
        positions = cache.length + vk.arange(len(x), dtype=vk.int32)
        angles = positions.astype(vk.float32).reshape(len(x), 1, 1) * self._speeds
        return x, Step(positions, cache.length + len(x), vk.cos(angles), vk.sin(angles))

    def states(self, tokens, cache):
        """The last layer's results for `tokens`, which continue the text in `cache` and join it."""
        x, step = self._start(tokens, cache)
        for layer, memory in zip(self.layers, cache.layers, strict=True):
            x = layer(x, step, memory)
        cache.length[...] = step.length
        return x

    def logits(self, states):
        return self.head(nn.rms_norm(states, self.gain, eps=self.config.eps))

    def __call__(self, tokens, cache=None):
        """For each of `tokens`, the logits of the token after it."""
        return self.logits(self.states(tokens, cache or self.cache(len(tokens))))

    def generate(self, prompt, most, choose=None):
        """Yield `most` tokens that follow `prompt`. `choose` picks each from a row of logits."""
        if not len(prompt):
            raise ValueError("the prompt has no tokens")
        choose = choose or (lambda logits: vk.argmax(logits, axis=-1))
        cache = self.cache(len(prompt) + most)
        for start in range(0, len(prompt), PIECE):
            states = self.states(prompt[start : start + PIECE], cache)
        decode = vk.capture(lambda token: self(token, cache))
        token = None
        for _ in range(most):
            token = choose(self.logits(states[-1:]) if token is None else decode(token))
            yield int(token[0])
