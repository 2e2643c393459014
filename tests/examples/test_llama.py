"""examples/llama.py: tiny random models in every format, and SmolLM2 against transformers."""

import json

import numpy as np
import pytest

import vkarray as vk
from examples.hub import model_folder
from examples.llama import Config, Llama
from tests.api.weights.test_weights import pack_nibbles, write
from tests.support.helpers import run_script

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = {
    "model_type": "llama",
    "vocab_size": 288,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 64,
}
TOKENS = [5, 280, 0, 17, 17, 99, 3]


def random_weights(**settings):
    config, rng = Config.parse(TINY | settings), np.random.default_rng(0)
    return {
        name: np.float32(rng.normal("norm" in name, 0.15, shape))
        for name, shape in config.shapes().items()
        if config.needs(name)
    }


def save(folder, weights, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(TINY | settings))
    write(folder / "model.safetensors", weights, {"format": "pt"})
    return folder


def assert_near(got, expected, bound=1e-3):
    np.testing.assert_allclose(np.asarray(got), np.asarray(expected), rtol=0, atol=bound)


def assert_decoding_equals(full, model, tokens, prompt=3):
    """Check that a prefill of `prompt` tokens, then captured decoding, gives the logits `full`."""
    cache, recordings = model.cache(len(tokens) + 5), []
    step = vk.capture(lambda token: recordings.append(1) or model(token, cache))
    rows = [model(tokens[:prompt], cache), *(step(vk.asarray([t])) for t in tokens[prompt:])]
    assert_near(vk.concat(rows), full)
    assert (len(recordings), int(cache.length)) == (1, len(tokens))


def as_int4(scheme, name, shape, rng):
    """A random 4-bit layer: its tensors in the checkpoint `scheme`, and its dequantised matrix."""
    outputs, features = shape
    q, z = rng.integers(0, 16, shape), rng.integers(7, 9, (outputs, features // 32))
    scales, group_of = np.float16(rng.uniform(0.02, 0.04, z.shape)), np.arange(features) // 32
    if scheme == "mlx":
        tensors = {
            "weight": pack_nibbles(q).view("u4"),
            "scales": scales,
            "biases": np.float32(-z * scales),
        }
    elif scheme == "awq":
        order = 0, 2, 4, 6, 1, 3, 5, 7
        tensors = {
            "qweight": pack_nibbles(q.T, order),
            "qzeros": pack_nibbles(z.T, order),
            "scales": scales.T,
        }
    else:  # gate and up share an order of columns, and the others each have their own
        shuffler = np.random.default_rng(0) if "mlp" in name else rng
        group_of = shuffler.permutation(group_of).astype("i4")
        tensors = {
            "qweight": pack_nibbles(q).T,
            "qzeros": pack_nibbles(z.T - 1),
            "scales": scales.T,
        }
        tensors["g_idx"] = group_of
    matrix = np.float32(scales[:, group_of] * (q - z[:, group_of]))
    return {name.removesuffix("weight") + suffix: x for suffix, x in tensors.items()}, matrix


@pytest.mark.parametrize("scheme", ["gptq", "awq", "mlx"])
def test_an_int4_checkpoint_equals_its_dequantised_copy(tmp_path, scheme):
    settings = {"tie_word_embeddings": scheme == "mlx", "attention_bias": scheme == "gptq"}
    floats, packed, rng = random_weights(**settings), {}, np.random.default_rng(1)
    for name, x in floats.items():
        # AWQ's checkpoints may leave some layers unquantised.
        chosen = scheme == "mlx" or (
            "proj" in name and (scheme, name[-13:]) != ("awq", "k_proj.weight")
        )
        tensors = {name: x}
        if x.ndim == 2 and chosen:
            tensors, floats[name] = as_int4(scheme, name, x.shape, rng)
        packed |= tensors
    expected = Llama.load(save(tmp_path / "floats", floats, **settings))(TOKENS)
    model = Llama.load(save(tmp_path / scheme, packed, **settings))
    assert len(model.layers[0].gate_up.matrices) == 1
    assert_decoding_equals(expected, model, TOKENS)


def test_loading_reports_progress_and_calibration_reduces_the_int4_error(tmp_path):
    weights = random_weights()
    for name in weights:
        if "norm" in name:
            weights[name][::16] *= 8  # as in real models, a few inputs are far larger than the rest
    folder, counts, errors = save(tmp_path, weights), [], []
    expected = Llama.load(folder, progress=lambda *both: counts.append(both))(TOKENS)
    assert counts == [(1, 2), (2, 2)]
    for sample in ([], [9, 8, 7, 6, 5, 4, 3]):
        model = Llama.load(folder, sample=sample)
        assert all(isinstance(x, vk.nn.Int4Weight) for x in projection_weights(model).values())
        errors.append(float(vk.linalg.norm(model(TOKENS) - expected)))
    assert 0 < errors[1] < 0.8 * errors[0]


def test_generation_follows_the_likeliest_tokens(tmp_path, monkeypatch):
    monkeypatch.setattr("examples.llama.PREFILL_CHUNK", 3)
    model = Llama.load(save(tmp_path, random_weights()))
    answer = list(model.generate(TOKENS[:4], 4))
    assert vk.argmax(model(TOKENS[:4] + answer[:-1]), axis=1).tolist()[3:] == answer
    with pytest.raises(ValueError, match="65 tokens pass the model's context of 64"):
        next(model.generate(TOKENS, 58))
    with pytest.raises(ValueError, match="the prompt has no tokens"):
        next(model.generate([], 1))


def test_the_model_works_whatever_the_default_storage(tmp_path):
    expected = Llama.load(save(tmp_path, random_weights()))(TOKENS[:6])
    with vk.default_storage("texture3d"):
        assert_decoding_equals(expected, Llama.load(tmp_path), TOKENS[:6])


def test_the_benchmark_matches_its_reference_in_float16():
    run_script("""
        from bench import libraries
        from bench.cases import decode

        *_, case = decode.cases(small=True)
        call, expected = case.prepare(libraries.vkarray()), case.reference()
        for _ in range(2):
            assert np.linalg.norm(np.asarray(call()) - expected) < 5e-3 * np.linalg.norm(expected)
    """)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"model_type": "gemma"}, "model_type 'gemma' is not supported"),
        ({"hidden_act": "gelu"}, "hidden_act 'gelu' is not supported"),
        ({"rope_interleaved": True}, "rope_interleaved True"),
        ({"rope_scaling": {"type": "yarn", "factor": 4}}, "rope_type 'yarn' is not supported"),
        ({"rope_parameters": {"rope_type": "dynamic"}}, "rope_type 'dynamic' is not supported"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor 0.5"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "'factor' is missing"),
        ({"model_type": "qwen2", "use_sliding_window": True}, "use_sliding_window True"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "'sliding_attention'"),
        ({"num_key_value_heads": 3}, "share 3 key and value heads evenly"),
        ({"hidden_size": None}, "'hidden_size' is missing"),
        ({"num_attention_heads": 0}, "num_attention_heads is 0"),
        ({"attention_bias": True}, "q_proj.bias' is missing"),
        ({"num_hidden_layers": 1}, "no use for the weight 'model.layers.1."),
        ({"intermediate_size": 32}, r"has shape \(64, 96\), but config.json gives it \(64, 32\)"),
        ({"quantization_config": {"quant_method": "fp8"}}, "'fp8' is not supported"),
    ],
)
def test_an_unsupported_or_inconsistent_folder_is_refused(tmp_path, settings, cause):
    with pytest.raises(ValueError, match=f"{tmp_path.name}.*{cause}"):
        Llama.load(save(tmp_path, random_weights(), **settings))


def test_a_sliding_window_bounds_the_context():
    mistral = TINY | {"model_type": "mistral"}
    assert Config.parse(mistral | {"sliding_window": 16}).max_context == 16
    assert Config.parse(mistral | {"sliding_window": None}).max_context == 64


def projection_weights(model):
    """Each concatenated weight, keyed by the checkpoint's names of the projections in it."""
    found = {("lm_head",): model.head}
    for number, layer in enumerate(model.layers):
        for linear, block, names in [
            (layer.qkv, "self_attn", ["q", "k", "v"]),
            (layer.out, "self_attn", ["o"]),
            (layer.gate_up, "mlp", ["gate", "up"]),
            (layer.down, "mlp", ["down"]),
        ]:
            found[tuple(f"model.layers.{number}.{block}.{n}_proj" for n in names)] = linear
    return {names: linear.matrices[0] for names, linear in found.items()}


def transformers_model(folder):
    import transformers

    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype="float32", use_kernels=False
    )


def transformers_logits(model, tokens):
    import torch

    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].numpy()


LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
VARIANTS = {
    "plain": {"num_key_value_heads": None, "rms_norm_eps": 0.01},
    "wide heads": {"head_dim": 32, "num_key_value_heads": 1, "tie_word_embeddings": True},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "llama3": {"rope_theta": 500.0, "rope_scaling": LLAMA3},
    "rope_parameters": {"rope_parameters": LLAMA3 | {"rope_theta": 100.0}},
    "linear": {"rope_scaling": {"type": "linear", "factor": 2.0}},
    "mistral": {"model_type": "mistral", "sliding_window": 12},
    "qwen2": {"model_type": "qwen2", "sliding_window": 2, "use_sliding_window": False},
}


@pytest.mark.models
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_equal_transformers(tmp_path, variant):
    folder = save(tmp_path, random_weights(**VARIANTS[variant]), **VARIANTS[variant])
    assert_decoding_equals(
        transformers_logits(transformers_model(folder), TOKENS), Llama.load(folder), TOKENS
    )


@pytest.mark.models
def test_shards_of_bfloat16_as_transformers_saves_them(tmp_path):
    theirs = transformers_model(save(tmp_path / "whole", random_weights(), **VARIANTS["llama3"]))
    theirs.bfloat16().save_pretrained(tmp_path / "shards", max_shard_size="50KB")
    assert len(list((tmp_path / "shards").glob("*.safetensors"))) > 2
    expected = transformers_logits(transformers_model(tmp_path / "shards"), TOKENS)
    assert_near(Llama.load(tmp_path / "shards")(TOKENS), expected)


@pytest.mark.models
def test_smollm2_equals_transformers_in_float_and_in_int4():
    import tokenizers
    import torch

    folder = model_folder(SMOL)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokens = tokenizer.encode("The quick brown fox jumps over the lazy").ids
    theirs = transformers_model(folder)
    in_float = transformers_logits(theirs, tokens)
    assert_near(Llama.load(folder)(tokens), in_float)

    ours = Llama.load(folder, sample=tokenizer.encode("Bread needs 4 things, you see.").ids)
    for names, weight in projection_weights(ours).items():
        modules = [theirs.get_submodule(name) for name in names]
        joined = torch.from_numpy(np.asarray(weight.dequantize()))
        for module, matrix in zip(
            modules, joined.split([m.out_features for m in modules]), strict=True
        ):
            module.weight = torch.nn.Parameter(matrix)
    full = ours(tokens)
    assert_near(full, transformers_logits(theirs, tokens))
    assert_decoding_equals(full, ours, tokens, prompt=5)
    assert tokenizer.decode([int(vk.argmax(full[-1])), in_float[-1].argmax()]) == " dog dog"
