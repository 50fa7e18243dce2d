"""Text from the package, with models whose every token is scripted."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import anekit as ak
from bench.paths import ROOT
from support.bigram import END, independent, script, write_bigram

LONG = 200_000


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """After "a" or a line break it says "bé€d", and stops."""
    table = script(*"abé€d".encode(), END)
    table[ord("\n"), ord("b")] = 0
    return write_bigram(tmp_path_factory.mktemp("scripted"), table)


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    table = independent({ord("x"): 0.5, ord("y"): 0.3, ord("z"): 0.2})
    return write_bigram(tmp_path_factory.mktemp("endless"), table, context=LONG)


def test_text_tokens_and_chat(scripted):
    model = ak.LanguageModel(scripted, threads=1)
    for prompt in ("a", [ord("a")], [{"role": "user", "content": "Hello"}]):
        result = model.generate(prompt, temperature=0)
        assert (result.text, result.stop_reason) == ("bé€d", "stop")
        assert bytes(result.tokens) == "bé€d".encode()
    assert list(model.stream("a")) == ["b", "é", "€", "d"]
    assert model.generate("a", stop="d").text == "bé€"
    assert model.generate("a", max_tokens=2).text == "b\N{REPLACEMENT CHARACTER}"
    assert model.tokenizer.decode(model.tokenizer.encode("a\0é")) == "a\0é"


@pytest.mark.parametrize(
    ("prompt", "options"),
    [
        (None, {}),
        (b"ab", {}),
        ({"role": "user", "content": "a"}, {}),
        ([{"role": "user"}], {}),
        ([[97, 98]], {}),
        ("a", {"stop": 10}),
        ("a", {"seed": None}),
        ("a", {"temperature": "0"}),
    ],
)
def test_an_argument_of_the_wrong_kind_is_the_packages_error(scripted, prompt, options):
    with pytest.raises(ak.InputTypeError, match="must be"):
        ak.generate(scripted, prompt, threads=1, **options)


def test_sampling_is_the_tools(anekit, endless):
    expected = anekit.json("generate", endless, "-p", "a", "-n", 40, "--seed", 5, "--threads", 1)
    assert ak.generate(endless, "a", max_tokens=40, seed=5, threads=1).text == expected["text"]


def test_threads_take_turns(endless):
    model = ak.LanguageModel(endless, threads=1)

    def sample(seed):
        return model.generate("a", max_tokens=30, seed=seed).text

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(sample, range(8))) == [sample(seed) for seed in range(8)]


def test_a_stream_stops_when_it_is_closed_or_dropped(endless):
    model = ak.LanguageModel(endless, threads=1, context=LONG)
    with model.stream("a", max_tokens=LONG) as stream:
        first = next(stream)
    assert stream.result().stop_reason == "interrupted"
    assert stream.result().text.startswith(first)

    next(model.stream("a", max_tokens=LONG))
    for thread in threading.enumerate():
        if thread.name == "anekit-generate":
            thread.join(30)
            assert not thread.is_alive()

    stream = model.stream("a", max_tokens=5)
    model.close()
    assert len(stream.result().tokens) == 5
    with pytest.raises(ak.InvalidArgumentError, match="closed"):
        model.generate("a")


def test_errors(scripted, tmp_path):
    model = ak.LanguageModel(scripted, threads=1, context=8)
    for prompt, options, message in [
        ("a" * 9, {}, "8"),
        ([9999], {}, "9999"),
        ([1 << 32], {}, "a token is 4294967296"),
        ("a", {"max_tokens": -1}, "max_tokens is -1"),
        ("a", {"temperature": -1}, "temperature"),
        ("a", {"stop": "ab"}, "not one token"),
    ]:
        with pytest.raises(ak.Error, match=message):
            model.generate(prompt, **options)

    bare = write_bigram(tmp_path, script(1, 2, END))
    (bare / "tokenizer.json").unlink()
    assert ak.generate(bare, [1], threads=1).tokens == (2,)
    with pytest.raises(ak.NotFoundError, match="tokenizer="):
        ak.generate(bare, "a", threads=1)


def start_python(model, code):
    head = f"import anekit\nmodel = anekit.LanguageModel({str(model)!r}, threads=1, context={LONG})"
    return subprocess.Popen(
        [sys.executable, "-u", "-c", f"{head}\n{code}"],
        cwd=ROOT / "python",
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_ctrl_c_stops_a_long_prompt_and_the_model_goes_on(endless):
    code = f"""
stream = model.stream([1] * {LONG - 1})
try:
    print("started")
    stream.result()
except KeyboardInterrupt:
    stream.close()
    print(stream.result().stop_reason, model.generate("a", max_tokens=3, temperature=0).text)
"""
    with start_python(endless, code) as child:
        try:
            assert child.stdout.readline() == "started\n"
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60) == ("interrupted xxx\n", "")
        finally:
            child.kill()


def test_an_unread_stream_does_not_hold_up_the_exit(endless):
    with start_python(endless, f"stream = model.stream('a', max_tokens={LONG})") as child:
        try:
            assert child.communicate(timeout=60) == ("", "")
        finally:
            child.kill()
