"""Bad models, tokenizers, prompts and options each get an error that names the cause."""

import json
import struct

import numpy as np
import pytest

from support.bigram import (
    END,
    SIZE,
    bigram_tensors,
    edit_json,
    script,
    write_bigram,
    write_safetensors,
    write_tokenizer,
)

TABLE = script(*b"abc", END)
UP = "model.layers.0.mlp.up_proj.weight"


@pytest.fixture
def model(tmp_path):
    return write_bigram(tmp_path / "m", TABLE, context=100)


@pytest.fixture
def refused(anekit, tmp_path):
    def check(path, *words, flags=("-p", "a")):
        result = anekit("generate", path, *flags, status=2)
        # The folder is named after the test, so it could supply a word.
        message = result.stderr.replace(str(tmp_path), "")
        assert [word for word in words if word not in message] == [], message
        assert result.stdout == ""

    return check


def cut(path, length):
    path.write_bytes(path.read_bytes()[:length])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "mamba", "architectures": ["MambaForCausalLM"]}, ["mamba", "qwen3"]),
        ({"hidden_size": None}, ["hidden_size"]),
        ({"hidden_size": "wide"}, ["hidden_size"]),
        ({"hidden_size": SIZE + 8}, ["weight", str(SIZE + 8)]),
        ({"num_attention_heads": 0}, ["heads"]),
        ({"num_key_value_heads": 2}, ["heads"]),
        ({"num_hidden_layers": 2}, ["model.layers.1."]),
        ({"num_hidden_layers": 2**40}, ["layers"]),
        ({"vocab_size": -1}, ["vocab"]),
        ({"rope_theta": 0}, ["config.json"]),
        ({"rms_norm_eps": -1}, ["config.json"]),
        # Ignoring any of these would give wrong text without a word.
        ({"eos_token_id": ["2"]}, ["eos_token_id", "without quotes"]),
        ({"scale_attn_weights": "false"}, ["scale_attn_weights", "true or false"]),
        ({"rope_scaling": {"rope_type": "yarn", "beta_fast": "32"}}, ["beta_fast", "a number"]),
        ({"hidden_act": ["relu"]}, ["hidden_act", "a string"]),
        ({"hidden_act": "relu2"}, ["hidden_act"]),
        ({"rope_scaling": {"rope_type": "longrope", "factor": 2}}, ["longrope"]),
        ({"rope_scaling": {"rope_type": "linear", "factor": 0}}, ["factor"]),
        ({"partial_rotary_factor": 0.5}, ["partial_rotary_factor"]),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, ["partial_rotary_factor"]),
        ({"quantization_config": {"quant_method": "gptq"}}, ["quantiz"]),
    ],
    ids=str,
)
def test_bad_settings(changes, words, model, refused):
    edit_json(model / "config.json", **changes)
    refused(model, *words)


def test_a_missing_model(tmp_path, refused):
    refused(tmp_path / "nowhere", "nowhere")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_missing_file(name, model, refused):
    (model / name).unlink()
    refused(model, name)


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("length", [0, 5, 100, -1])
def test_a_cut_file(name, length, model, refused):
    cut(model / name, length)
    refused(model, name)


def test_a_git_lfs_pointer(model, refused):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"
    (model / "model.safetensors").write_text(pointer)
    refused(model, "model.safetensors", "Git LFS")


def test_pickled_weights(model, refused):
    (model / "model.safetensors").rename(model / "pytorch_model.bin")
    refused(model, "safetensors")


@pytest.mark.parametrize("name", [UP, "lm_head.weight", "model.norm.weight"])
def test_a_missing_tensor(name, model, refused):
    tensors = bigram_tensors(TABLE)
    del tensors[name]
    write_safetensors(model / "model.safetensors", tensors)
    refused(model, name)


def test_a_tensor_of_the_wrong_shape(model, refused):
    tensors = bigram_tensors(TABLE)
    write_safetensors(model / "model.safetensors", {**tensors, UP: tensors[UP].T})
    refused(model, UP, "16", str(SIZE))


@pytest.mark.parametrize("tokens", [slice(None), 0, 100, SIZE - 1])
def test_weights_that_are_not_numbers(tokens, model, anekit):
    table = TABLE.copy()
    table[:, tokens] = np.nan
    write_safetensors(model / "model.safetensors", bigram_tensors(table))
    for temperature in (0, 1):
        result = anekit("generate", model, "-p", "a", "--temperature", temperature, status=1)
        assert "logits" in result.stderr


def shard(model, second_name):
    tensors = bigram_tensors(TABLE)
    write_safetensors(model / second_name, {UP: tensors.pop(UP)})
    write_safetensors(model / "first.safetensors", tensors)
    places = {**dict.fromkeys(tensors, "first.safetensors"), UP: second_name}
    (model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    (model / "model.safetensors").unlink()


def test_a_missing_shard(model, anekit, refused):
    shard(model, "second.safetensors")
    assert anekit("generate", model, "-p", "a").stdout == "abc\n"

    (model / "second.safetensors").unlink()
    refused(model, "second.safetensors")


def test_a_shard_outside_the_folder(model, refused):
    shard(model, "../second.safetensors")
    refused(model, "../second.safetensors")


def test_a_tokenizer_with_more_tokens_than_the_model(model, refused):
    write_tokenizer(model / "tokenizer.json", [f"<{index}>" for index in range(43)])
    refused(model, "tokenizer", "300", str(SIZE))


def test_a_tokenizer_with_far_fewer_tokens_than_the_model(model, corpus, refused):
    flags = ["--tokenizer", model / "tokenizer.json", "-p", "a"]
    refused(corpus / "data/models/stories260K.bin", "tokenizer", "260", "512", flags=flags)


def test_a_prompt_longer_than_the_context(model, anekit, refused):
    assert anekit.json("generate", model, "-p", "a" * 100)["prompt_tokens"] == 100
    refused(model, "101", "100", "context", flags=["-p", "a" * 101])
    refused(model, "11", "10", "context", flags=["-p", "a" * 11, "--context", 10])


def test_yarn_extends_the_stated_context(model, refused):
    edit_json(model / "config.json", rope_scaling={"type": "yarn", "factor": 4})
    refused(model, "401", "400", flags=["-p", "a" * 401])


def test_chat_without_a_chat_format(model, refused):
    write_tokenizer(model / "tokenizer.json", ["<|endoftext|>"])
    refused(model, "ChatML", flags=["--chat", "-p", "a"])


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--tokens", f"1,{SIZE}"], str(SIZE)),
        (["--tokens", "1,-2"], "--tokens"),
        (["--tokens", "1,two"], "--tokens"),
        (["--tokens", "1", "-p", "a"], "--tokens"),
        (["--prompt-file", "no-such-prompt"], "no-such-prompt"),
        (["-p", "a", "-n", -5], "-5"),
        (["-p", "a", "--temperature", -1], "temperature"),
        (["-p", "a", "--temperature", "nan"], "temperature"),
        (["-p", "a", "--top-p", 1.5], "top"),
        (["-p", "a", "--top-k", -1], "top"),
        (["-p", "a", "--weights", "int3"], "int3"),
        (["-p", "a", "--stop", "two words"], "two words"),
        (["-p", "a", "--stop", 9999], "9999"),
        (["-p", "a", "--system", "Be brief"], "--chat"),
        (["-p", "a", "--engine", "gpu"], "gpu"),
        (["-p", "a", "--chip", "m99"], "m99"),
    ],
    ids=str,
)
def test_bad_options(flags, word, model, refused):
    refused(model, word, flags=flags)


@pytest.mark.parametrize("length", [10, 28, 500_000, -4])
def test_a_cut_llama2_c_file(length, corpus, tmp_path, refused):
    path = tmp_path / "story.bin"
    path.write_bytes((corpus / "data/models/stories260K.bin").read_bytes()[:length])
    refused(path, "story.bin", flags=["--tokens", 1])


def test_a_llama2_c_header_of_huge_sizes(tmp_path, refused):
    path = tmp_path / "story.bin"
    path.write_bytes(struct.pack("<7i", *[2**30] * 7) + bytes(1000))
    refused(path, "story.bin", flags=["--tokens", 1])


class TestGguf:
    @pytest.fixture
    def export(self, model, tmp_path):
        from bench.gguf_export import encoder, export_gguf

        def write(edit=None, splitter="gpt-2"):
            return export_gguf(model, tmp_path / "m.gguf", encoder("F16"), splitter, edit)

        return write

    def test_the_sound_file_works(self, export, anekit):
        assert anekit("generate", export(), "-p", "a").stdout == "abc\n"

    @pytest.mark.parametrize("length", [3, 20, 300, 3000, 100_000, -64])
    def test_a_cut_file(self, length, export, refused):
        path = export()
        cut(path, length)
        refused(path, "m.gguf")

    def test_an_unknown_architecture(self, export, refused):
        refused(export(lambda writer: writer.add_string("general.architecture", "rwkv6")), "rwkv6")

    def test_a_missing_tensor(self, export, refused):
        name = "blk.0.ffn_up.weight"
        refused(export(lambda writer: writer.tensors[0].pop(name)), name)

    def test_a_missing_setting(self, export, refused):
        refused(export(lambda writer: writer.kv_data[0].pop("llama.block_count")), "block_count")

    def test_an_unsupported_type(self, export, refused):
        from gguf import GGMLQuantizationType

        def retype(writer):
            del writer.tensors[0]["output.weight"]
            blocks = np.zeros((SIZE, 84), np.uint8)
            writer.add_tensor("output.weight", blocks, raw_dtype=GGMLQuantizationType.Q2_K)

        refused(export(retype), "output.weight", "Q2_K")

    def test_no_tokenizer(self, export, refused):
        refused(export(splitter=None), "tokenizer")
