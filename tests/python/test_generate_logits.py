"""Every model family and file format computes what transformers computes."""

import functools
import json
import shutil
import struct
import zlib

import gguf
import numpy as np
import pytest
import torch

from bench.gguf_export import encoder, export_gguf, tensors
from support.generation import generate, greedy_regret, random_tokens, token_list, worst_error
from support.transformer import (
    AWKWARD,
    CONTEXT,
    LLAMA3,
    VOCABULARY,
    YARN,
    Transformer,
    make_transformer,
)

# As shares of the logits' spread. The cache holds keys and values in fp16.
TOLERANCE = 0.01
# The ANE's table for silu errs by up to 0.015, which alone moves the worst position by about 0.02.
ANE_TOLERANCE = 0.06
INT8_TOLERANCE = 0.15

PROMPT = random_tokens(150, VOCABULARY)
LONG_PROMPT = random_tokens(300, VOCABULARY)

# Greedy text from random weights soon repeats one token, which would test little.
TOP_TWO = ("--temperature", 100, "--top-k", 2, "--top-p", 1, "--seed", 1, "--engine", "cpu")

LINEAR = {"rope_type": "linear", "factor": 4.0}

MODELS = {
    "llama": {"family": "llama", "rms_norm_eps": 1e-5},
    "tied-fp16": {"family": "llama", "tie_word_embeddings": True, "dtype": "float16"},
    "sharded-bf16": {"family": "llama", "dtype": "bfloat16", "shard_size": "40KB"},
    "awkward-sizes": {"family": "llama", "num_key_value_heads": 3, **AWKWARD},
    "one-kv-head": {"family": "llama", "num_key_value_heads": 1, "head_dim": 24},
    "biases": {"family": "llama", "attention_bias": True, "mlp_bias": True},
    "base-and-epsilon": {"family": "llama", "rope_theta": 5e5, "rms_norm_eps": 0.02},
    "linear-rope": {"family": "llama", "rope_scaling": LINEAR},
    "llama3-rope": {"family": "llama", "rope_scaling": LLAMA3},
    "yarn-rope": {"family": "llama", "rope_scaling": YARN},
    "qwen2": {"family": "qwen2", "dtype": "bfloat16", "tie_word_embeddings": True},
    "qwen2-yarn": {"family": "qwen2", "rope_scaling": YARN},
    "qwen3": {"family": "qwen3", "dtype": "bfloat16"},
    "gpt2": {"family": "gpt2"},
    "gpt2-fp16": {"family": "gpt2", "dtype": "float16", "n_inner": 100},
}
FAMILIES = ["llama", "qwen2", "qwen3", "gpt2"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    @functools.cache
    def make(name):
        return make_transformer(tmp_path_factory.mktemp(name), **MODELS[name])

    return make


def check(tool, path, model, *flags, prompt=PROMPT, tolerance=TOLERANCE, engine="cpu"):
    """The prompt's logits match, and each decoded token is the one transformers would choose."""
    length = len(prompt)
    flags = (*token_list(prompt), *flags)
    logits, report = generate(tool, path, *flags, new=20, engine=engine)
    assert len(report["tokens"]) == 20
    expected = model.logits(prompt + report["tokens"][:-1])
    assert worst_error(logits, expected[:length]) < tolerance
    assert greedy_regret(expected[length - 1 :], report["tokens"]) < 2 * tolerance
    return report


@pytest.mark.parametrize("name", MODELS)
def test_folder(name, models, anekit):
    check(anekit, models(name).folder, models(name))


@pytest.mark.parametrize("name", ["linear-rope", "llama3-rope", "yarn-rope", "base-and-epsilon"])
def test_the_tolerance_would_notice_an_ignored_setting(name, models):
    assert worst_error(models("llama").logits(PROMPT), models(name).logits(PROMPT)) > 0.3


def test_scaling_added_by_hand_overrules_the_saved_rope_parameters(models, anekit, tmp_path):
    model = models("yarn-rope")
    folder = shutil.copytree(model.folder, tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    config["rope_parameters"] = {"rope_type": "default", "rope_theta": config.pop("rope_theta")}
    (folder / "config.json").write_text(json.dumps(config))

    check(anekit, folder, model)


@pytest.mark.parametrize("length", [1, 2, 31, 33, 64, 65, 100, 129, 256, 257, 513, 1000])
def test_prompts_across_chunk_sizes(length, models, anekit):
    check(anekit, models("llama").folder, models("llama"), prompt=random_tokens(length, VOCABULARY))


@pytest.mark.parametrize("name", FAMILIES)
def test_a_long_decode_agrees_with_prefill(name, models, anekit):
    folder = models(name).folder
    decoded = anekit.json("generate", folder, "--tokens", 5, "-n", 300, "--ignore-stop", *TOP_TWO)
    tokens = decoded["tokens"]
    logits, _ = generate(anekit, folder, *token_list([5, *tokens[:-1]]))

    runners_up = np.sort(logits, axis=1)[:, -2]
    assert len(set(tokens)) > 10
    assert np.all(logits[np.arange(300), tokens] > runners_up - 2 * TOLERANCE * logits.std())


@pytest.mark.parametrize("threads", [1, 3])
def test_threads(threads, models, anekit):
    model = models("awkward-sizes")
    check(anekit, model.folder, model, "--threads", threads)


@pytest.mark.parametrize("name", [*FAMILIES, "awkward-sizes"])
def test_int8_weights(name, models, anekit):
    model = models(name)
    check(anekit, model.folder, model, "--weights", "int8", tolerance=INT8_TOLERANCE)


@pytest.mark.parametrize(
    ("name", "chip"),
    [(name, "m4") for name in [*FAMILIES, "awkward-sizes", "yarn-rope"]] + [("qwen3", "m1")],
)
def test_prefill_on_sim_feeds_the_decoder(name, chip, models, anekit):
    model = models(name)
    settings = {"prompt": LONG_PROMPT, "tolerance": ANE_TOLERANCE, "engine": "sim"}
    report = check(anekit, model.folder, model, "--chip", chip, **settings)

    assert report["prefill_engine"] == "sim"
    assert report["prefill_ane_tokens"] >= 256


@pytest.mark.parametrize("name", FAMILIES)
def test_prefill_through_the_standin_feeds_the_decoder(name, models, standin):
    model = models(name)
    settings = {"prompt": LONG_PROMPT, "tolerance": ANE_TOLERANCE, "engine": "ane"}
    report = check(standin, model.folder, model, **settings)

    assert report["prefill_engine"] == "ane-standin"
    assert report["prefill_ane_tokens"] >= 256


@pytest.mark.parametrize(("places", "on_ane"), [([100], 298), ([50, 51, 100, 200], 196)])
def test_tokens_that_overflow_fp16_go_to_the_cpu(places, on_ane, anekit, tmp_path):
    module = make_transformer(tmp_path, "llama").module
    prompt = list(LONG_PROMPT)
    loud = min(set(range(VOCABULARY)) - set(prompt))
    for place in places:
        prompt[place] = loud
    with torch.no_grad():
        module.model.embed_tokens.weight[loud] *= 1e6
    module.save_pretrained(tmp_path)

    settings = {"prompt": prompt, "tolerance": ANE_TOLERANCE, "engine": "sim"}
    report = check(anekit, tmp_path, Transformer(module, tmp_path), **settings)

    assert report["prefill_ane_tokens"] == on_ane


@pytest.mark.parametrize("name", MODELS)
def test_gguf(name, models, anekit, tmp_path):
    type_name = {"float16": "F16", "bfloat16": "BF16"}.get(MODELS[name].get("dtype"), "F32")
    path = export_gguf(models(name).folder, tmp_path / "model.gguf", encoder(type_name))
    check(anekit, path, models(name))


def test_gguf_in_shards(models, anekit, tmp_path):
    model = models("llama")
    first = export_gguf(model.folder, tmp_path / "m.gguf", encoder("F32"), tensors_per_shard=8)
    check(anekit, first, model)

    (tmp_path / "m-00003-of-00003.gguf").unlink()
    assert "m-00003-of-00003.gguf" in anekit("generate", first, "--tokens", 1, status=2).stderr


def write_llama2_c(model, path, version):
    """With a separate head, which the legacy format marks by a negative vocabulary."""
    config = model.module.config
    arrays = dict(tensors(model.folder, config.to_dict()))
    arrays["rotary_tables.weight"] = np.zeros((CONTEXT, config.head_dim))
    matrices = "attn_q attn_k attn_v attn_output"
    sizes = [config.hidden_size, config.intermediate_size, config.num_hidden_layers]
    sizes += [config.num_attention_heads, config.num_key_value_heads]
    if version == 0:
        data = struct.pack("<7i", *sizes, -VOCABULARY, CONTEXT)
        order = f"token_embd attn_norm {matrices} ffn_norm ffn_gate ffn_down ffn_up output_norm"
        order += " rotary_tables output"
    else:
        data = struct.pack("<9i220x", 0x616B3432, version, *sizes, VOCABULARY, CONTEXT)
        order = f"attn_norm ffn_norm output_norm token_embd {matrices} ffn_gate ffn_down ffn_up"
        order += " output"
    for part in order.split():
        for name in sorted(name for name in arrays if name.split(".")[-2] == part):
            data += arrays[name].astype("<f4").tobytes()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("version", [0, 1])
def test_llama2_c(version, models, anekit, tmp_path):
    model = models("llama")
    check(anekit, write_llama2_c(model, tmp_path / "model.bin", version), model)


def random_blocks(kind, rng):
    """Any bytes make a block. Those whose values are finite and of a useful size are kept."""
    _, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = rng.integers(256, size=(8000, block_bytes), dtype=np.uint8)
    with np.errstate(all="ignore"):
        sizes = np.sqrt(np.mean(np.square(gguf.dequantize(blocks, kind)), axis=1))
    blocks = blocks[(sizes > 0.02) & (sizes < 0.15)]
    assert len(blocks) > 30
    return blocks


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Its rows are whole blocks of every type."""
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}
    return make_transformer(tmp_path_factory.mktemp("wide"), "qwen2", **sizes)


@pytest.mark.parametrize(
    "type_name", ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K"]
)
def test_quantized_types(type_name, wide, anekit, tmp_path):
    kind = gguf.GGMLQuantizationType[type_name]
    blocks = random_blocks(kind, np.random.default_rng(0))

    def quantized(matrix):
        count = matrix.size // gguf.GGML_QUANT_SIZES[kind][0]
        rng = np.random.default_rng(zlib.crc32(matrix.tobytes()))
        return rng.choice(blocks, count).reshape(len(matrix), -1), kind

    def expanded(matrix):
        """By the gguf package. Rows of the embedding are read without passing through fp16."""
        form = "F32" if len(matrix) == VOCABULARY else "F16"
        return encoder(form)(gguf.dequantize(*quantized(matrix)))

    paths = [export_gguf(wide.folder, tmp_path / f.__name__, f) for f in (quantized, expanded)]
    actual, expected = (generate(anekit, path, *token_list(PROMPT[:40]))[0] for path in paths)

    # Q8_0 is used as it is, so only its expanded copy is rounded to fp16.
    assert worst_error(actual, expected) < (TOLERANCE if type_name == "Q8_0" else 1e-3)
