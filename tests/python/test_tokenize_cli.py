"""anekit tokenize: its input, its output, the files beside a tokenizer, and what it refuses."""

import json

import pytest

MODEL = {
    "type": "BPE",
    "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4, "Ã": 5, "©": 6, "Ċ": 7},
    "merges": ["a b", ["Ġ", "ab"]],
}
ROOT = {
    "added_tokens": [
        {"id": 8, "content": "<s>", "special": True},
        {"id": 9, "content": "</s>", "special": True},
    ],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
    "decoder": {"type": "ByteLevel"},
    "model": MODEL,
}


def write(folder, **changes):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps({**ROOT, **changes}))
    return path


def split(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


def test_text_to_ids_and_back(anekit, tmp_path):
    path = write(tmp_path)
    assert anekit("tokenize", tmp_path, "ab ab<s>").stdout == "3 4 8\n"
    assert anekit("tokenize", path, "--decode", "[3, 4,8]").stdout == "ab ab<s>"
    assert anekit.json("tokenize", path, "-d", "--bare", "3 5 6 8 5") == {"text": "abé\ufffd"}
    assert anekit.json("tokenize", path, "é ab") == {
        "count": 3,
        "ids": [5, 6, 4],
        "pieces": [None, None, " ab"],
        "vocabulary_size": 10,
        "bos": None,
        "eos": None,
    }


def test_files_with_a_byte_order_mark(anekit, tmp_path):
    path = tmp_path / "vocabulaire préféré"
    path.write_text(json.dumps(ROOT, indent=2), encoding="utf-8-sig", newline="\r\n")
    lines = tmp_path / "lines.jsonl"
    lines.write_text('"ab"\n\n""\n"a\\nb"', encoding="utf-8-sig", newline="\r\n")
    assert anekit("tokenize", path, "--jsonl", "-f", lines).stdout == "[3]\n[]\n[0, 7, 1]\n"


@pytest.mark.parametrize(
    ("name", "settings", "ids"),
    [
        ("tokenizer_config.json", {"bos_token": "<s>", "eos_token": "</s>"}, [0]),
        ("special_tokens_map.json", {"bos_token": {"content": "<s>"}, "eos_token": "</s>"}, [0]),
        ("config.json", {"bos_token_id": 8, "eos_token_id": [9, 8]}, [0]),
        # transformers writes this length for a model that states none.
        ("config.json", {"bos_token_id": 8, "eos_token_id": 9, "model_max_length": 10**30}, [0]),
        (
            "tokenizer_config.json",
            {
                "bos_token": "<s>",
                "eos_token": "</s>",
                "add_bos_token": True,
                "tokenizer_class": "LlamaTokenizerFast",
            },
            [8, 0],
        ),
    ],
)
def test_settings_beside_the_tokenizer(anekit, tmp_path, name, settings, ids):
    (tmp_path / name).write_text(json.dumps(settings))
    report = anekit.json("tokenize", write(tmp_path), "a")
    assert (report["bos"], report["eos"], report["ids"]) == (8, 9, ids)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": None}, "not a tokenizer.json"),
        ({"model": {"type": "Unigram"}}, "the model 'Unigram' is not supported"),
        ({"model": {"vocab": {}}}, "the model 'WordPiece' is not supported"),
        ({"model": {**MODEL, "dropout": 0.1}}, "'dropout' is not supported"),
        ({"model": {**MODEL, "end_of_word_suffix": "</w>"}}, "'end_of_word_suffix'"),
        ({"model": {**MODEL, "merges": ["b a"]}}, "merge 0 needs 'ba'"),
        ({"model": {**MODEL, "merges": ["ab"]}}, "merge 0 is not two tokens"),
        ({"model": {**MODEL, "merges": [["a", 1]]}}, "merge 0 is not a pair"),
        ({"model": {**MODEL, "vocab": {"a": -1}}}, "the id of 'a'"),
        ({"model": {**MODEL, "vocab": {"a": 2**40}}}, "the id of 'a'"),
        ({"model": {**MODEL, "vocab": {"a": 0, "b": 0}}}, "token 0 is both 'a' and 'b'"),
        ({"model": {**MODEL, "vocab": {"a" * 5000: 0}}}, "5000 bytes long"),
        ({"model": {**MODEL, "byte_fallback": "true"}}, '"byte_fallback" must be true or false'),
        ({"added_tokens": [{"id": 8, "content": "c", "special": 1}]}, '"special" must be true'),
        ({"pre_tokenizer": {"type": "ByteLevel", "use_regex": "no"}}, '"use_regex" must be true'),
        ({"added_tokens": [{"id": 8}]}, "added token 0 has no 'content'"),
        ({"normalizer": {"type": "Precompiled"}}, "the normalizer 'Precompiled' is not supported"),
        ({"pre_tokenizer": {"type": "Whitespace"}}, "the pre_tokenizer 'Whitespace'"),
        ({"decoder": {"type": "CTC"}}, "the decoder 'CTC'"),
        ({"pre_tokenizer": split("(a")}, "pattern '(a': missing closing parenthesis"),
        ({"pre_tokenizer": split(r"\h")}, r"'\h' is not supported"),
        ({"pre_tokenizer": split("a*")}, "matches empty text"),
        ({"normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}] * 17}}, "16 steps"),
        ({"post_processor": {"type": "BertProcessing", "cls": ["x", 10]}}, "not in the vocabulary"),
    ],
)
def test_refused_tokenizers(anekit, tmp_path, changes, message):
    path = write(tmp_path, **changes)
    error = anekit("tokenize", path, "a", status=2).stderr
    assert message in error
    assert str(path) in error


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("tokenizer.json", b"", "empty"),
        ("tokenizer.json", json.dumps(ROOT).encode()[:90], "tokenizer.json:1:90: not valid JSON"),
        ("tokenizer.json", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "LFS"),
        ("tokenizer.model", b"\n\x0e\n\x05<unk>\x15\0\0\0\0", ".model files are not supported"),
        ("tokenizer.bin", b"\7\0\0\0\0\0\0\0\5\0\0\0<unk>\0\0", "cut short"),
        ("weights.bin", bytes(range(256)), "not a tokenizer"),
    ],
)
def test_other_files(anekit, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in anekit("tokenize", tmp_path / name, "a", status=2).stderr


def test_runaway_steps_are_stopped(anekit, tmp_path):
    path = write(tmp_path, pre_tokenizer=split("(a+)+[bc]"))
    assert "cannot split this text" in anekit("tokenize", path, "a" * 60 + " b", status=2).stderr
    growth = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 100}
    path = write(tmp_path, normalizer={"type": "Sequence", "normalizers": [growth] * 9})
    assert "times as long" in anekit("tokenize", path, "a", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either TEXT or --file"),
        (["a", "-f", "-"], "either TEXT or --file"),
        (["-f", "absent.txt"], "absent.txt: No such file"),
        (["-d", "3 10"], "there is no token 10"),
        (["-d", "3 4.5"], "'4.5' is not a token id"),
        (["-d", "4294967296"], "is not a token id"),
        (["--jsonl", '"a"\n[1]'], "TEXT:2: the line is not a JSON string"),
        (["--jsonl", "--json", "a"], "not both"),
    ],
)
def test_bad_usage(anekit, tmp_path, arguments, message):
    assert message in anekit("tokenize", write(tmp_path), *arguments, status=2).stderr


def test_text_that_is_not_utf8(anekit, tmp_path):
    text = tmp_path / "latin1.txt"
    text.write_bytes("ab\ncafé au lait".encode("latin-1"))
    error = anekit("tokenize", write(tmp_path), "-f", text, status=2).stderr
    assert f"{text}: the text is not UTF-8: byte 0xE9 at offset 6, on line 2" in error


def test_folder_without_a_tokenizer(anekit, tmp_path):
    assert "no tokenizer.json" in anekit("tokenize", tmp_path, "a", status=2).stderr
