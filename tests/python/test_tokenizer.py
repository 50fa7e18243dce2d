"""Tokenizers give the ids and the text that Hugging Face's library gives."""

import json
import random
import struct

import gguf
import pytest
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers

from bench.language_models import LANGUAGE_MODELS
from support import tokenizer_cases as cases
from support.tokenizer_cases import ADDED, FAMILIES, FLAGGED, SIGN, assert_converts, save, strings

COUNTS = [500, pytest.param(10_000, marks=pytest.mark.long)]


def assert_matches(anekit, path, oracle, texts):
    ids = [encoding.ids for encoding in oracle.encode_batch_fast(texts)]
    assert_converts(anekit, path, texts, ids)
    assert_converts(anekit, path, ids, oracle.decode_batch(ids, False), "--decode")
    assert_converts(anekit, path, ids, oracle.decode_batch(ids, True), "--decode", "--bare")


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("family", FAMILIES)
def test_trained_families(anekit, tmp_path, family, count):
    oracle = FAMILIES[family]()
    oracle.add_tokens(ADDED + FLAGGED)
    assert_matches(anekit, save(oracle, tmp_path), oracle, strings(count))


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("form", ["folder", "gguf"])
@pytest.mark.parametrize("name", LANGUAGE_MODELS)
def test_published_tokenizers(anekit, language_model, name, form, count):
    model = language_model(name)
    oracle = Tokenizer.from_file(str(model.folder / "tokenizer.json"))
    path = model.folder if form == "folder" else model.gguf("F16")
    assert_matches(anekit, path, oracle, strings(count))
    config = json.loads((model.folder / "config.json").read_text())
    report = anekit.json("tokenize", path, "")
    assert report["vocabulary_size"] == config["vocab_size"]
    assert (report["bos"], report["eos"]) == (config["bos_token_id"], config["eos_token_id"])


@pytest.mark.parametrize("family", ["llama2", "llama3"])
def test_bare_and_literal(anekit, tmp_path, family):
    oracle = FAMILIES[family]()
    oracle.add_tokens(ADDED + FLAGGED)
    path = save(oracle, tmp_path)
    oracle.encode_special_tokens = True
    ids = [oracle.encode(text, add_special_tokens=False).ids for text in strings(500)]
    assert_converts(anekit, path, strings(500), ids, "--bare", "--literal")


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
)
def test_split_behaviors(anekit, tmp_path, behavior, invert):
    oracle = cases.split_by(pre_tokenizers.Split(Regex(r"[\s[a.]]"), behavior, invert))
    assert_matches(anekit, save(oracle, tmp_path), oracle, strings(200))


@pytest.mark.parametrize(
    "normalizer",
    [
        normalizers.NFD(),
        normalizers.NFKC(),
        normalizers.NFKD(),
        normalizers.Replace(Regex(r"\s+"), " "),
    ],
    ids=lambda normalizer: type(normalizer).__name__,
)
def test_normalizers(anekit, tmp_path, normalizer):
    oracle = cases.split_by(pre_tokenizers.Digits(False), normalizer=normalizer)
    assert_matches(anekit, save(oracle, tmp_path), oracle, strings(500))


@pytest.mark.parametrize("family", ["llama2", "llama3", "qwen"])
def test_long_words(anekit, tmp_path, family):
    rng = random.Random(2)
    alphabets = [" ", "a", "ab", "misp", "abn", " \n", "\u0301\u0323", "😀!", cases.WORDS[:12]]
    texts = ["".join(rng.choices(alphabet, k=5000)) for alphabet in alphabets]
    oracle = FAMILIES[family]()
    assert_matches(anekit, save(oracle, tmp_path), oracle, texts)


def test_broken_characters_decode_alike(anekit, tmp_path):
    oracle = FAMILIES["gpt2"]()
    rng = random.Random(3)
    ids = [[rng.randrange(rng.choice([256, 1500])) for _ in range(12)] for _ in range(2000)]
    assert_converts(
        anekit, save(oracle, tmp_path), ids, oracle.decode_batch(ids, False), "--decode"
    )


def write_gguf(path, model, names, types, **values):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model(model)
    writer.add_token_list(names)
    writer.add_token_types(types)
    for name, value in values.items():
        getattr(writer, f"add_{name}")(value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize(
    ("family", "splitter"),
    [("gpt2", "gpt-2"), ("smollm", "smollm"), ("llama3", "llama-bpe"), ("qwen", "qwen2")],
)
def test_byte_level_gguf(anekit, tmp_path, family, splitter, count):
    oracle = FAMILIES[family]()
    oracle.add_tokens(ADDED)
    names = [oracle.id_to_token(index) for index in range(oracle.get_vocab_size())]
    types = [gguf.TokenType.NORMAL] * len(names)
    for index, added in oracle.get_added_tokens_decoder().items():
        types[index] = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
    path = write_gguf(
        tmp_path / "model.gguf",
        "gpt2",
        names,
        types,
        tokenizer_pre=splitter,
        token_merges=[" ".join(pair) for pair in json.loads(oracle.to_str())["model"]["merges"]],
        bos_token_id=oracle.token_to_id("<s>"),
    )
    assert_matches(anekit, path, oracle, strings(count))


def sentencepiece_gguf(path, names, scores):
    kinds = gguf.TokenType
    types = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256]
    types += [kinds.NORMAL] * (len(names) - len(types))
    return write_gguf(path, "llama", names, types, token_scores=scores)


def llama2c_file(path, names, scores):
    names = [f"\n{name}\n" if name in ("<s>", "</s>") else name for name in names]
    pieces = [name.replace(SIGN, " ").encode() for name in names]
    records = [
        struct.pack("<fi", score, len(piece)) + piece
        for score, piece in zip(scores, pieces, strict=True)
    ]
    path.write_bytes(struct.pack("<i", max(map(len, pieces))) + b"".join(records))
    return path


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("write", [sentencepiece_gguf, llama2c_file])
def test_files_with_scores(anekit, tmp_path, write, count):
    names = cases.sentencepiece_names()
    path = write(tmp_path / "any name", names, [500.0 - index for index in range(len(names))])
    texts = strings(count)
    if write is llama2c_file:
        # llama2.c stores spaces as they are, so its sign is a character like any other.
        texts = [text.replace(SIGN, "_") for text in texts]
    assert_matches(anekit, path, cases.sentencepiece(), texts)


def test_llama2c_published_ids(anekit, corpus):
    path = corpus / "data/models/tok512.bin"
    assert anekit("tokenize", path, "Once upon a time").stdout == "1 403 407 261 378\n"
    play = corpus / "data/text/tinyshakespeare.txt"
    ids = anekit("tokenize", path, "-f", play).stdout
    assert anekit("tokenize", path, "-d", "--bare", "-f", "-", input=ids).stdout == play.read_text()


@pytest.mark.parametrize(
    ("values", "model", "message"),
    [
        ({}, "bert", "the tokenizer model 'bert' is not supported"),
        ({}, "none", "holds no tokenizer"),
        ({}, "gpt2", "tokenizer.ggml.pre is missing"),
        ({"tokenizer_pre": "tekken"}, "gpt2", "the pre-tokenizer 'tekken' is not supported"),
        ({"tokenizer_pre": "qwen2"}, "gpt2", "tokenizer.ggml.merges is missing"),
        ({"tokenizer_pre": "qwen2", "token_merges": ["a b"]}, "gpt2", "merge 0 needs 'ab'"),
        ({"token_scores": [0.0]}, "llama", "one number for each of the 2 tokens"),
        ({"token_scores": [0.0, float("nan")]}, "llama", "score of token 1 is not a number"),
        ({"bos_token_id": 2}, "llama", "bos_token_id is 2, but there are 2 tokens"),
    ],
)
def test_bad_gguf(anekit, tmp_path, values, model, message):
    path = write_gguf(tmp_path / "model.gguf", model, ["a", "b"], [1, 1], **values)
    error = anekit("tokenize", path, "a", status=2).stderr
    assert message in error
    assert str(path) in error
