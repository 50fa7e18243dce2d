"""transformers and peft load what a run exports, and compute what anekit trained."""

import json

import numpy as np
import peft
import pytest
import torch
import transformers
from tokenizers import Tokenizer

from bench.gguf_export import encoder, export_gguf
from bench.language_models import LANGUAGE_MODELS
from support.generation import generate, random_tokens, token_list, worst_error
from support.tokenizer_cases import FAMILIES, convert, save, strings
from support.train_runs import QUICK, Run, tiny_run, write_text
from support.transformer import (
    LLAMA3,
    VOCABULARY,
    YARN,
    Transformer,
    load_transformer,
    make_transformer,
)

SEQUENCE = 24
HELD_OUT = random_tokens(SEQUENCE + 1, VOCABULARY)
ROUNDING = 1e-4  # of the logits' spread, between two ways to compute in fp32
CACHE_ROUNDING = 0.01  # generate holds keys and values in fp16

MODELS = {
    "llama3": {"family": "llama", "rope_scaling": LLAMA3, "dtype": "bfloat16"},
    "biases": {"family": "llama", "attention_bias": True, "mlp_bias": True},
    "qwen2": {"family": "qwen2", "rope_scaling": YARN, "tie_word_embeddings": True},
    "qwen3": {"family": "qwen3", "rope_theta": 1e6},
    "gpt2": {"family": "gpt2"},
}


def loss_of(model, tokens):
    logits = torch.tensor(model.logits(tokens[:-1]))
    return torch.nn.functional.cross_entropy(logits, torch.tensor(tokens[1:])).item()


def load_adapter(run):
    folder = run.out / "adapter"
    base = json.loads((folder / "adapter_config.json").read_text())["base_model_name_or_path"]
    module = peft.PeftModel.from_pretrained(load_transformer(base).module, folder)
    return Transformer(module.eval(), folder)


def run_on_held_out(tool, folder, model):
    """It trains on the very tokens that it validates on, so a few steps lower the loss."""
    np.save(folder / "tokens.npy", HELD_OUT)
    data = ("--data", folder / "tokens.npy", "--val-data", folder / "tokens.npy")
    sizes = ("--seq", SEQUENCE, "--batch", 1, "--steps", 4, "--lr", 0.003)
    return Run(tool, folder / "run", ("--model", model, *data, *sizes, *QUICK))


def check_export(run, summary, source):
    exported = load_transformer(run.out)
    assert summary["initial_val_loss"] == pytest.approx(loss_of(source, HELD_OUT), rel=1e-4)
    assert summary["val_loss"] == pytest.approx(loss_of(exported, HELD_OUT), rel=1e-4)
    assert summary["val_loss"] < summary["initial_val_loss"] - 0.1
    logits, _ = generate(run.tool, run.out, *token_list(HELD_OUT), "--threads", 1)
    assert worst_error(logits, exported.logits(HELD_OUT)) < CACHE_ROUNDING
    return exported


@pytest.mark.parametrize("as_gguf", [False, True], ids=["folder", "gguf"])
@pytest.mark.parametrize(
    "name",
    ["llama3", "gpt2"]
    + [pytest.param(name, marks=pytest.mark.long) for name in ("biases", "qwen2", "qwen3")],
)
def test_fine_tunes(anekit, tmp_path, name, as_gguf):
    source = make_transformer(tmp_path / "source", **MODELS[name])
    path = source.folder
    if as_gguf:
        path = export_gguf(path, tmp_path / "source.gguf", encoder("F32"))
    full = run_on_held_out(anekit, tmp_path, path)
    check_export(full, full(), source)

    lora = full.into("lora").having("--lr", 0.02)
    targets = ("--lora-targets", "q_proj,v,down") if as_gguf else ()
    merged = check_export(lora, lora("--lora-rank", 3, "--lora-alpha", 10, *targets), source)
    assert worst_error(load_adapter(lora).logits(HELD_OUT), merged.logits(HELD_OUT)) < ROUNDING


def test_a_preset_with_its_byte_tokenizer(anekit, tmp_path):
    text = "the café ran 😀\n"
    (tmp_path / "held out.txt").write_text(text[:-1] + "<|endoftext|>")
    run = tiny_run(anekit, tmp_path).having("--seq", 32)
    summary = run("--val-data", tmp_path / "held out.txt")
    tokenizer = transformers.AutoTokenizer.from_pretrained(run.out)

    assert tokenizer.encode(text) == list(text.encode())
    assert tokenizer.decode(list(text.encode())) == text
    tokens = [*text[:-1].encode(), tokenizer.eos_token_id]
    assert summary["val_loss"] == pytest.approx(
        loss_of(load_transformer(run.out), tokens), rel=1e-4
    )


def assert_same_tokens(tool, source, folder):
    texts = strings(300)
    expected = convert(tool, source, texts)
    oracle = Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [encoding.ids for encoding in oracle.encode_batch(texts)] == expected
    assert convert(tool, folder, texts) == expected
    assert oracle.decode_batch(expected, False) == convert(tool, source, expected, "--decode")


@pytest.mark.parametrize(
    ("family", "splitter"), [("smollm", "smollm"), ("llama3", "llama-bpe"), ("qwen", "qwen2")]
)
def test_a_tokenizer_from_gguf(anekit, tmp_path, family, splitter):
    oracle = FAMILIES[family]()
    ends = {"bos_token_id": oracle.token_to_id("<s>"), "eos_token_id": oracle.token_to_id("</s>")}
    source = tmp_path / "source"
    make_transformer(source, "llama", vocab_size=oracle.get_vocab_size(), **ends)
    save(oracle, source)
    model = export_gguf(source, tmp_path / "source.gguf", encoder("Q8_0"), splitter)
    flags = ("--data", write_text(tmp_path / "data.txt"), "--steps", 1, "--seq", 8, "--batch", 1)
    run = Run(anekit, tmp_path / "run", ("--model", model, *flags, *QUICK))
    run()

    assert_same_tokens(anekit, model, run.out)
    anekit("generate", run.out, "-p", "the", "-n", 2)


def test_a_preset_takes_the_size_of_its_tokenizer(anekit, tmp_path):
    oracle = FAMILIES["llama2"]()
    run = tiny_run(anekit, tmp_path, steps=1)
    run("--tokenizer", save(oracle, tmp_path))

    assert json.loads(run.read("config.json"))["vocab_size"] == oracle.get_vocab_size()
    assert run.read("tokenizer.json") == (tmp_path / "tokenizer.json").read_bytes()


def test_a_llama2c_model_and_its_tokenizer(anekit, corpus, tmp_path):
    models = corpus / "data/models"
    model = ("--model", models / "stories260K.bin", "--tokenizer", models / "tok512.bin")
    flags = ("--data", write_text(tmp_path / "data.txt"), "--steps", 1, "--seq", 16, "--batch", 1)
    run = Run(anekit, tmp_path / "run", (*model, *flags, *QUICK))
    run("--lora", "--lr", 1e-9)

    assert_same_tokens(anekit, models / "tok512.bin", run.out)
    story = anekit("generate", run.out, "-n", 100, "--temperature", 0).stdout
    assert (models / "stories260K.greedy200.txt").read_text().startswith(story[:-1])
    tokens = transformers.AutoTokenizer.from_pretrained(run.out).encode(story)
    original, _ = generate(anekit, models / "stories260K.bin", *token_list(tokens))
    assert worst_error(original, load_adapter(run).logits(tokens)) < CACHE_ROUNDING


@pytest.mark.long
@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_lora_on_a_hub_model(anekit, corpus, language_model, tmp_path, name):
    model = language_model(name)
    data = ("--data", corpus / "data/text/tinyshakespeare.txt", "--val-tokens", 512)
    sizes = ("--steps", 10, "--seq", 128, "--batch", 1, "--val-every", 10)
    run = Run(anekit, tmp_path / "run", ("--model", model.folder, "--lora", *data, *sizes))
    summary = run("--engine", "cpu", timeout=1800)

    assert summary["val_loss"] < summary["initial_val_loss"] - 0.05
    tokens = transformers.AutoTokenizer.from_pretrained(run.out).encode("ROMEO:\nBut soft, what")
    expected = load_adapter(run).logits(tokens)
    assert worst_error(load_transformer(run.out).logits(tokens), expected) < ROUNDING
    assert worst_error(generate(anekit, run.out, *token_list(tokens))[0], expected) < CACHE_ROUNDING
    assert worst_error(load_transformer(model.folder).logits(tokens), expected) > 5 * CACHE_ROUNDING
