"""The forms of training data, and what is refused before training starts."""

import gzip
import json

import numpy as np
import pytest

from support.train_runs import sentences, speck_run, tiny_run, write_json_lines

IDS = np.arange(400) ** 2 % 7
END_OF_TEXT = 255


def llmc_file(magic, version, dtype, count=IDS.size):
    header = np.zeros(256, "<i4")
    header[:3] = magic, version, count
    return header.tobytes() + IDS.astype(dtype).tobytes()


def learnt(run, data, *flags):
    """The weights after a run on other data."""
    other = run.into(f"{data.name}.run").having("--data", data)
    other(*flags)
    return other.read("model.safetensors")


def test_every_form_of_token_file_trains_alike(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=3)
    expected = learnt(run, tmp_path / "tokens.bin")
    files = {
        "gpt2.bin": llmc_file(20240520, 1, "<u2"),
        "llama3.bin": llmc_file(20240801, 7, "<u4"),
        "shard00": IDS.astype("<u2").tobytes(),
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert learnt(run, tmp_path / name) == expected, name
    arrays = [IDS.astype(dtype) for dtype in ("u1", "<i2", ">u2", "<i4", "<i8")]
    for index, array in enumerate([*arrays, np.asfortranarray(IDS.reshape(20, 20))]):
        np.save(tmp_path / f"{index}.npy", array)
        assert learnt(run, tmp_path / f"{index}.npy") == expected, array.dtype
    IDS.astype("<u4").tofile(tmp_path / "wide.bin")
    assert learnt(run, tmp_path / "wide.bin", "--data-format", "tokens32") == expected


def test_text_is_its_bytes_however_it_was_saved(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=2)
    text = "\n".join(sentences(30)) + " café\n"
    (tmp_path / "plain.txt").write_bytes(text.encode())
    (tmp_path / "from Windows").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    np.save(tmp_path / "bytes.npy", [*text.encode(), END_OF_TEXT])

    expected = learnt(run, tmp_path / "bytes.npy")
    assert learnt(run, tmp_path / "plain.txt") == expected
    assert learnt(run, tmp_path / "from Windows") == expected


def test_json_lines_are_documents_that_each_end(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=2)
    texts = [f'{sentence} "é"\n' for sentence in sentences(20)]
    lines = [json.dumps({"id": 10**30, "text": text}) for text in [*texts, ""]]
    (tmp_path / "a.jsonl").write_bytes("\r\n\r\n".join(lines).encode("utf-8-sig"))
    (tmp_path / "unnamed").write_text("\n".join(lines))
    np.save(tmp_path / "b.npy", [id for text in texts for id in (*text.encode(), END_OF_TEXT)])

    expected = learnt(run, tmp_path / "b.npy")
    assert learnt(run, tmp_path / "a.jsonl") == expected
    assert learnt(run, tmp_path / "unnamed") == expected


def completion(question):
    return {"prompt": question, "completion": " yes"}


def conversation(question):
    turns = {"user": question, "assistant": "yes"}
    return {"messages": [{"role": role, "content": text} for role, text in turns.items()]}


@pytest.mark.parametrize(
    ("example", "flags", "answer"), [(completion, [], " yes"), (conversation, ["--chat"], "yes")]
)
def test_answers_are_learnt_and_prompts_are_not(anekit, tmp_path, example, flags, answer):
    rng = np.random.default_rng(0)
    questions = ["".join(rng.choice(list("ABCDEFGH"), 6)) + "?" for _ in range(100)]
    data = write_json_lines(tmp_path / "data.jsonl", [example(text) for text in questions])
    run = tiny_run(anekit, tmp_path, steps=50).having("--data", data).having("--seq", 32)

    # No model could predict the random letters, which would leave a loss of 0.4 or more.
    assert run()["val_loss"] < 0.2
    reply = anekit.json("generate", run.out, *flags, "-p", "HAGGED?", "--temperature", 0)
    assert (reply["text"], reply["stop_reason"]) == (answer, "stop")


GOOD_LINES = b'{"text": "a line of text that is good"}\n' * 2
BAD_DATA = {
    "empty.txt": (b"", "the file is empty"),
    "mark.txt": (b"\xef\xbb\xbf", "the file is empty"),
    "blank.txt": (b" \n" * 100, "empty but for white space"),
    "short.txt": (b"too short", "the data is too short"),
    "latin.txt": (b"fine\ncaf\xe9 au lait" * 9, "latin.txt:2: the byte 0xE9 is not UTF-8"),
    "wide.txt": (("text" * 99).encode("utf-16"), "UTF-16"),
    "text.gz": (gzip.compress(b"text" * 99), "gzip"),
    "blank.jsonl": (b'\n{"text": ""}\n', "the data is empty"),
    "torn.jsonl": (GOOD_LINES + b'{"text": "cut\n' + GOOD_LINES, "line 3 is not valid JSON"),
    "keys.jsonl": (GOOD_LINES + b'{"body": "x"}', "keys.jsonl:3: each line must be an object"),
    "number.jsonl": (b'{"text": 7}', 'number.jsonl:1: "text" is missing, or is not a string'),
    "half.jsonl": (b'{"prompt": "x"}', '"completion" is missing'),
    "array.json": (b'[\n{"text": "x"}\n]', "each line must be an object"),
    "mute.jsonl": (b'{"messages": [{"role": "user", "content": "x"}]}', "nothing to learn"),
    "roles.jsonl": (b'{"messages": [{"from": "gpt"}]}', 'message 1: "role" is missing'),
    "one.jsonl": (b'{"prompt": "a", "completion": "b"}', "too short to set some aside"),
    "beyond.bin": (np.array([1, 2] * 50 + [256], "<u2").tobytes(), "id 256, at index 100"),
    "odd.bin": (b"\1\0" * 50 + b"\1", "not a whole number of uint16"),
    "wider.bin": (np.arange(300, dtype="<u4").tobytes(), "--data-format tokens32"),
    "cut.bin": (llmc_file(20240520, 1, "<u2", count=401), "the file is cut"),
    "later.bin": (llmc_file(20240520, 2, "<u2"), "version 2"),
    "negative.npy": (np.array([1] * 99 + [-100], "i1"), "id -100, at index 99"),
    "huge.npy": (np.array([2**32 + 1] * 99), "id 4294967297, at index 0"),
    "floats.npy": (np.ones(99), "token ids are integers"),
    "none.npy": (np.zeros(0, int), "too short"),
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data_is_refused(anekit, tmp_path, name):
    content, complaint = BAD_DATA[name]
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    else:
        np.save(tmp_path / name, content)
    message = tiny_run(anekit, tmp_path).having("--data", tmp_path / name).refusal()

    assert name in message
    assert complaint in message


def test_bad_data_does_not_cost_the_run_that_it_would_replace(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=1)
    run()
    np.save(tmp_path / "bad.npy", [8] * 99)

    assert "vocabulary of 8" in run.having("--data", tmp_path / "bad.npy").refusal("--overwrite")
    assert "vocabulary of 8" in run.refusal("--overwrite", "--val-data", tmp_path / "bad.npy")


@pytest.mark.parametrize(
    ("flag", "value", "complaint"),
    [
        ("--data", "absent.txt", "No such file"),
        ("--preset", "huge", "there is no preset"),
        ("--model", "x", "either --preset"),
        ("--lora-rank", 4, "not a preset"),
        ("--lora-targets", "q", "need a LoRA rank"),
        ("--lr", 0, "above 0"),
        ("--clip", -1, "0 or more"),
        ("--beta2", 1, "beta2 is 1"),
        ("--final-lr", 5, "above the lr"),
        ("--val-share", 1, "val-share is 1"),
        ("--loss-scale", 3, "power of two"),
        ("--data-format", "csv", "not a format"),
        ("--vocabulary", 100, "the tokenizer has 256 tokens"),
        ("--engine", "gpu", "gpu"),
    ],
)
def test_bad_settings_are_refused(anekit, tmp_path, flag, value, complaint):
    assert complaint in tiny_run(anekit, tmp_path).having(flag, value).refusal()


def test_a_model_must_suit_its_data(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=1)
    (tmp_path / "text.txt").write_text("text " * 99)

    assert "--tokenizer" in run.having("--data", tmp_path / "text.txt").refusal()
    assert "context of 8" in run.having("--seq", 9).refusal()
    assert "not a LoRA target" in run.refusal("--lora", "--lora-targets", "q_proj,head")
