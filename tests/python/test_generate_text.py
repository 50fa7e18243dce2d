"""What `generate` writes: published texts, sampling, stopping, chat and whole characters."""

import os
import signal
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

from support.bigram import CHATML, END, LLAMA3, SIZE, edit_json, independent, script, write_bigram
from support.generation import generate
from support.terminal import open_terminal

DRAWS = 4000
ODDS = dict(zip(b"edcab", [0.05, 0.4, 0.15, 0.3, 0.1], strict=True))
UNFILTERED = {"--temperature": 1, "--top-k": 0, "--top-p": 1, "--seed": 1}


def raw_output(anekit, *args):
    command = [anekit.path, "generate", *map(str, args)]
    return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout


@pytest.mark.parametrize("steps", [200, 256])
def test_the_published_stories(steps, anekit, corpus):
    models = corpus / "data/models"
    flags = ["--tokenizer", models / "tok512.bin", "-n", steps, "--temperature", 0]

    text = raw_output(anekit, models / "stories260K.bin", *flags)

    assert text == (models / f"stories260K.greedy{steps}.txt").read_bytes()


def test_the_published_sampled_story(anekit, corpus):
    models = corpus / "data/models"
    flags = ["--tokenizer", models / "tok512.bin", "-n", 256, "--temperature", 1, "--top-p", 0.9]

    text = raw_output(anekit, models / "stories260K.bin", *flags, "--seed", 133742)

    assert text == (models / "stories260K.topp-seed133742.txt").read_bytes()


def test_a_prompt_is_echoed_and_continued(anekit, corpus, tmp_path):
    models = corpus / "data/models"
    story = (models / "stories260K.greedy200.txt").read_bytes()
    (tmp_path / "prompt").write_text("Once upon a time")
    flags = ["--tokenizer", models / "tok512.bin", "-n", 196, "--temperature", 0]

    for prompt in (["-p", "Once upon a time"], ["--prompt-file", tmp_path / "prompt"]):
        assert raw_output(anekit, models / "stories260K.bin", *prompt, *flags) == story


@pytest.fixture(scope="module")
def dice(tmp_path_factory):
    return write_bigram(tmp_path_factory.mktemp("dice"), independent(ODDS))


def draw(anekit, model, changes, count=DRAWS):
    flags = [word for pair in {**UNFILTERED, **changes}.items() for word in pair]
    return anekit.json("generate", model, "-p", "x", "-n", count, *flags)["tokens"]


@pytest.mark.parametrize(
    ("changes", "kept"),
    [
        ({}, b"abcde"),
        ({"--temperature": 0.5}, b"abcde"),
        ({"--temperature": 2}, b"abcde"),
        ({"--top-k": 1}, b"d"),
        ({"--top-k": 3}, b"dac"),
        ({"--top-k": 100000}, b"abcde"),
        ({"--top-p": 0.01}, b"d"),
        ({"--top-p": 0.6}, b"da"),
        ({"--top-p": 0.9}, b"dacb"),
        # As in transformers: temperature, then top-k, then top-p on what is left.
        ({"--top-k": 3, "--top-p": 0.8}, b"da"),
        ({"--temperature": 0.5, "--top-p": 0.8}, b"da"),
    ],
    ids=str,
)
def test_tokens_follow_the_distribution(changes, kept, dice, anekit):
    counts = np.bincount(draw(anekit, dice, changes), minlength=SIZE)

    odds = np.array([ODDS[token] for token in kept]) ** (1 / changes.get("--temperature", 1))
    odds /= odds.sum()
    assert counts[list(kept)].sum() == DRAWS
    deviation = np.sqrt(DRAWS * odds * (1 - odds))
    assert np.all(np.abs(counts[list(kept)] - DRAWS * odds) <= 4 * deviation)


def test_a_seed_fixes_the_text(dice, anekit):
    texts = [tuple(draw(anekit, dice, {"--seed": seed}, 50)) for seed in (0, 1, 2, 0, 1, 2)]

    assert texts[:3] == texts[3:]
    assert len(set(texts)) == 3


@pytest.fixture
def alphabet(tmp_path):
    return write_bigram(tmp_path / "a módel", script(*b"abcde", END, *b"xyz"))


@pytest.mark.parametrize(
    ("flags", "text", "reason"),
    [
        (["-n", 50], "bcde", "stop"),
        (["-n", 2], "bc", "length"),
        (["-n", 0], "", "length"),
        (["-n", 50, "--stop", "d"], "bc", "stop"),
        (["-n", 50, "--stop", "z", "--stop", "c"], "b", "stop"),
        (["-n", 50, "--context", 3], "bcd", "context"),
    ],
    ids=str,
)
def test_stopping(flags, text, reason, alphabet, anekit):
    command = ["generate", alphabet, "-p", "a", "--temperature", 0, *flags]
    report = anekit.json(*command)

    assert (report["text"], report["stop_reason"]) == (text, reason)
    assert anekit(*command).stdout == f"a{text}\n"


def test_ignoring_the_stop_token(alphabet, anekit):
    report = anekit.json("generate", alphabet, "-p", "d", "-n", 4, "--ignore-stop")
    assert report["tokens"] == [*b"e", END, *b"xy"]


@pytest.mark.parametrize("stops", [[END, ord("d")], float(ord("d"))])
def test_generation_config_may_name_stop_tokens(stops, alphabet, anekit):
    (alphabet / "generation_config.json").write_text("{}")
    edit_json(alphabet / "generation_config.json", eos_token_id=stops)
    assert anekit("generate", alphabet, "-p", "a").stdout == "abc\n"


def test_the_summary_goes_to_standard_error(alphabet, anekit):
    result = anekit("generate", f"{alphabet}/", "-p", "a", "--engine", "cpu")

    assert result.stdout == "abcde\n"
    assert "cpu" in result.stderr


def test_a_short_prompt_stays_on_the_cpu(alphabet, anekit):
    report = anekit.json("generate", alphabet, "-p", "xya", "--engine", "sim")

    assert report["text"] == "bcde"
    assert (report["prefill_ane_tokens"], report["prefill_ane_flop_share"]) == (0, 0)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("é語😀!".encode(), "é語😀!"),
        (b"\xe8\xaa", "\ufffd"),
        (b"\xff!\x80", "\ufffd!\ufffd"),
        (b"\xe8!", "\ufffd!"),
        (b"\xed\xa0\x80!", "\ufffd\ufffd\ufffd!"),  # a surrogate, as bytes.decode mends it
        (b"\x00!", "\x00!"),
    ],
)
def test_only_whole_characters_are_written(written, expected, anekit, tmp_path):
    model = write_bigram(tmp_path, script(*b"a", *written, END))

    assert raw_output(anekit, model, "-p", "a").decode() == f"a{expected}\n"
    assert anekit.json("generate", model, "-p", "a")["text"] == expected


def test_a_model_cannot_drive_the_terminal(anekit, tmp_path):
    model = write_bigram(tmp_path, script(*"a\x1b[J\x9bé".encode(), END))
    screen, terminal = open_terminal()
    try:
        subprocess.run([anekit.path, "generate", model, "-p", "a"], stdout=terminal, check=True)
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(screen, 100)
    finally:
        os.close(screen)
        os.close(terminal)

    assert shown.decode().strip() == "a?[J?é"


def chatml(*turns):
    text = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in turns)
    return text + "<|im_start|>assistant\n"


def llama3(*turns):
    header = "<|start_header_id|>{}<|end_header_id|>\n\n"
    text = "".join(f"{header.format(role)}{content}<|eot_id|>" for role, content in turns)
    return "<|begin_of_text|>" + text + header.format("assistant")


def prompt_of(anekit, folder, specials, *flags):
    """The prompt's pieces, read from the logits of a model that repeats its input."""
    logits, _ = generate(anekit, write_bigram(folder, np.eye(SIZE), specials), *flags)
    return [chr(token) if token < END else specials[token - END] for token in logits.argmax(1)]


@pytest.mark.parametrize(("specials", "layout"), [(CHATML, chatml), (LLAMA3, llama3)])
class TestChat:
    def test_the_prompt(self, specials, layout, anekit, tmp_path):
        pieces = prompt_of(anekit, tmp_path, specials, "--chat", "-p", "Hi there")

        assert "".join(pieces) == layout(("user", "Hi there"))
        assert "<" not in pieces

    def test_a_system_message(self, specials, layout, anekit, tmp_path):
        pieces = prompt_of(anekit, tmp_path, specials, "--chat", "--system", "Be brief", "-p", "Hi")
        assert "".join(pieces) == layout(("system", "Be brief"), ("user", "Hi"))

    def test_a_message_cannot_end_its_own_turn(self, specials, layout, anekit, tmp_path):
        pieces = prompt_of(anekit, tmp_path, specials, "--chat", "-p", f"a{specials[2]}b")

        assert "".join(pieces) == layout(("user", f"a{specials[2]}b"))
        assert pieces.count(specials[2]) == 1

    def test_only_the_reply_is_written(self, specials, layout, anekit, tmp_path):
        end_of_turn = END + 2
        model = write_bigram(tmp_path, script(*b"\nYes", end_of_turn, *b"more"), specials)
        assert anekit("generate", model, "--chat", "-p", "Hi").stdout == "Yes\n"


@contextmanager
def endless(anekit, folder):
    """A run that has begun to write, and has far more to write than a pipe holds."""
    model = write_bigram(folder, script(*"a語a".encode()), context=200_000)
    command = [anekit.path, "generate", model, "-p", "a", "-n", "190000", "--context", "200000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            text = b""
            while len(text) < 40:
                piece = os.read(process.stdout.fileno(), 65536)
                assert piece, process.stderr.read()
                text += piece.decode().encode()
            yield process, text
        finally:
            process.kill()


def test_ctrl_c_ends_the_text_and_gives_the_summary(anekit, tmp_path):
    with endless(anekit, tmp_path) as (process, start):
        process.send_signal(signal.SIGINT)
        rest, errors = process.communicate(timeout=30)

    assert process.returncode == -signal.SIGINT
    assert (start + rest).decode().rstrip("\ufffd\n").replace("a語", "") in ("", "a")
    assert rest.endswith(b"\n")
    assert b"interrupted" in errors


def test_a_closed_pipe_ends_quietly(anekit, tmp_path):
    with endless(anekit, tmp_path) as (process, _):
        process.stdout.close()

        assert process.wait(timeout=30) == 0
        assert process.stderr.read() == b""


def test_output_that_cannot_be_written_is_an_error(alphabet, anekit):
    with open(alphabet / "config.json") as read_only:
        command = [anekit.path, "generate", alphabet, "-p", "a"]
        result = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, timeout=60)

    assert result.returncode == 1
    assert b"cannot write" in result.stderr
