"""Input past each limit of docs/robustness.md is refused under a cap on memory and time."""

import json
import resource
import struct
import sys

import pytest

from support.bigram import script, write_bigram
from support.hwx_compile import Compiled
from support.small_models import mil
from tests.fuzz.language_seeds import TOKENIZERS, gguf_header, gguf_value

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on address space"),
]

GIB = 1 << 30
RUN = ("run", "FILE", "--random-inputs", "--random-weights", "--threads", 1)
TOKENIZE = ("tokenize", "FILE", "aaaa")
WORKLOADS = ("plan", "--workloads", "FILE")
TRAIN = ("train", "--preset", "tiny", "--data", "FILE", "--steps", 1, "--out", "OUT")
HUGE = "tensor<fp16, [4194304, 4194304]>"


def capped(memory=3 * GIB):
    """It is processor time, so a busy machine does not count against it."""
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def ints(*values):
    return f"tensor<int32, [{len(values)}]>({list(values)})"


def weights(kind, path="w"):
    blob = f'BLOBFILE(path = string("{path}"), offset = uint64(64))'
    return f"{kind} y = const()[val = {kind}({blob})];"


def nested_blocks(depth):
    opening, closing = "bool y = cond(pred = p) () { ", " } -> (p) () { } -> (p);"
    return mil("bool p", opening * depth + closing * depth)


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(header)) + header


def workload(params):
    return f"chip\tfamily\tparams\tapi\nM4\tconv_chain\th=1 w=1 {params}\tinmem\n"


def tokenizer(**changes):
    return json.dumps({**TOKENIZERS["metaspace"], **changes})


def normalizers(*steps):
    return {"type": "Sequence", "normalizers": steps}


def nested_normalizer(depth):
    return normalizers(nested_normalizer(depth - 1)) if depth else {"type": "NFC"}


def gguf_of_empty_tokens(count):
    header = bytearray(gguf_header({"tokenizer.ggml.model": "llama"}, {}))
    struct.pack_into("<Q", header, 16, 2)
    header += gguf_value("tokenizer.ggml.tokens")[1] + struct.pack("<IIQ", 9, 8, count)
    return bytes(header), len(header) + 8 * count


def tokenizer_of_tokens(count):
    members = ",".join(f'"t{token:x}":{token}' for token in range(count))
    return f'{{"model": {{"merges": [], "vocab": {{{members}}}}}}}'


def llama2c_with_context(context):
    width = 256
    header = struct.pack("<10i", 0x616B3432, 1, width, width, 1, 1, 1, width, context, 1)
    return header, 256 + 4 * (3 * width + 8 * width * width)


def longer(content):
    """A file that starts so, and goes on in zeros that take no room on the disk."""
    return content, GIB + 1


GROW = {"type": "Replace", "pattern": {"String": "a"}, "content": "a" * 100}
FILL = f"{HUGE} h = fill(shape = {ints(1 << 22, 1 << 22)}, value = fp16(1));"
TILE = f"{HUGE} h = tile(x = x, reps = {ints(1 << 22, 1 << 22)});"
PRODUCT = f"{HUGE} p = matmul(x = h, y = h); fp16 y = reduce_sum(x = p);"
SPLIT = "tensor<fp16, [1]> y = split(x = x, axis = int32(0), num_splits = int32(65537));"
LIST = (
    "list<tensor<fp32, [1]>, ?> l = make_list(init_length = int32(1000001), "
    'elem_shape = int32(1), dtype = string("fp32")); int32 y = list_length(ls = l);'
)
BRACKETS = f"fp16 y = relu(x = x)[note = int32({'[' * 100_000}"

# The name of the file, its contents or what makes them, the command, and part of the message.
CASES = {
    "MIL size": ("m.mil", longer(mil("fp16 y")), RUN, "1 GiB"),
    "blocks": ("m.mil", nested_blocks(10_000), RUN, "limit of 64"),
    "brackets": ("m.mil", mil("fp16 x", BRACKETS), RUN, "limit of 64"),
    "rank": ("m.mil", mil(f"tensor<fp16, {[1] * 9}> y"), RUN, "rank"),
    "elements": ("m.mil", mil(f"tensor<fp16, [{2**48 + 1}]> y"), RUN, "2^48"),
    "split": ("m.mil", mil("tensor<fp16, [65537]> x", SPLIT), RUN, "65536"),
    "list": ("m.mil", mil("", LIST), RUN, "1000000"),
    "path": ("m.mil", mil("", weights("tensor<fp16, [1]>", "w" * 1025)), RUN, "1024 bytes"),
    "random weights": ("m.mil", mil("", weights(HUGE)), RUN, "memory"),
    **{
        f"{name} on {engine}": ("m.mil", text, (*RUN, "--engine", engine), "memory")
        for engine in ("cpu", "sim")
        for name, text in {
            "input": mil(f"{HUGE} x", f"{HUGE} y = matmul(x = x, y = x);"),
            "state": mil(f"state<{HUGE}> s, fp16 y"),
            "constant": mil("", FILL + PRODUCT),
            "inner tensor": mil("tensor<fp16, [1, 1]> x", TILE + PRODUCT),
        }.items()
    },
    "array rank": ("a.npy", npy((1,) * 9), ("hwx", "fit", "FILE"), "rank"),
    "array elements": ("a.npy", npy((2**30, 2**30)), ("hwx", "fit", "FILE"), "2^48"),
    "samples size": ("a.csv", longer("0,0\n" * 9999), ("hwx", "fit", "FILE"), "1 GiB"),
    "JSON size": ("t.json", longer("{"), TOKENIZE, "1 GiB"),
    "JSON depth": ("t.json", "[" * 100_000, TOKENIZE, "depth"),
    "JSON members": ("t.json", lambda: tokenizer_of_tokens(2**22 + 1), TOKENIZE, "4194304 members"),
    "JSON values": ("t.json", lambda: "[" + "{}," * 20_000_000 + "{}]", TOKENIZE, "memory"),
    "tokens": ("t.gguf", gguf_of_empty_tokens(2**22 + 1), TOKENIZE, "4194304"),
    "token size": (
        "t.json",
        tokenizer(model={"vocab": {"a" * 4097: 0}, "merges": []}),
        TOKENIZE,
        "4096",
    ),
    "steps": ("t.json", tokenizer(normalizer=normalizers(*[GROW] * 17)), TOKENIZE, "16 steps"),
    "sequences": ("t.json", tokenizer(normalizer=nested_normalizer(65)), TOKENIZE, "than 64"),
    "growth": ("t.json", tokenizer(normalizer=normalizers(*[GROW] * 9)), TOKENIZE, "64 times"),
    "text size": ("a.txt", longer("a"), ("tokenize", "LLM", "-f", "FILE"), "1 GiB"),
    "prompt size": ("a.txt", longer("a"), ("generate", "LLM", "--prompt-file", "FILE"), "1 GiB"),
    "context": ("a.txt", "a" * 101, ("generate", "LLM", "--prompt-file", "FILE"), "limit is 100"),
    "layers": ("m.bin", struct.pack("<7i", 8, 8, 1025, 1, 1, 8, 8), ("generate", "FILE"), "1024"),
    "width": (
        "m.bin",
        struct.pack("<7i", 2**24 + 1, 8, 1, 1, 1, 8, 8),
        ("generate", "FILE"),
        "16777216",
    ),
    "cache": (
        "m.bin",
        llama2c_with_context(2**24),
        ("generate", "FILE", "--tokens", 1, "--context", 2**24),
        "memory",
    ),
    "table size": ("w.tsv", longer("id"), WORKLOADS, "1 GiB"),
    "workload size": ("w.tsv", workload("c=16777217"), WORKLOADS, "16777216"),
    "workload depth": ("w.tsv", workload("c=8 depth=8193"), WORKLOADS, "8192"),
    "micro-batch": ("t.txt", "text " * 999, (*TRAIN, "--batch", 65537), "65536"),
    "training memory": ("t.txt", "text " * 999, (*TRAIN, "--vocabulary", 2**24), "memory"),
    "threads": ("m.mil", mil("fp16 y"), ("run", "FILE", "--threads", 257), "256"),
}


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    return write_bigram(tmp_path_factory.mktemp("llm"), script(1, 2), context=100)


@pytest.mark.parametrize("case", CASES)
def test_refused_at_once(anekit, llm, tmp_path, case):
    name, content, command, message = CASES[case]
    content = content() if callable(content) else content
    content, size = content if isinstance(content, tuple) else (content, None)
    with (tmp_path / name).open("wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.truncate(size)
    paths = {"FILE": tmp_path / name, "LLM": llm, "OUT": tmp_path / "out"}
    words = [paths.get(word, word) for word in command]
    result = anekit(*words, status=2, preexec_fn=capped)
    assert message in result.stderr.replace(str(tmp_path), "")


def test_too_many_tasks(anekit, tmp_path):
    (tmp_path / "m.mil").write_text(
        mil("tensor<fp16, [1, 8]> x", "tensor<fp16, [1, 8]> y = relu(x = x);")
    )
    anekit("compile", tmp_path / "m.mil", "-o", tmp_path / "m.hwx")
    stream = Compiled(anekit, tmp_path, tmp_path / "m.hwx", None).section("__text")
    header, task = stream[:16], stream[16:]
    (tmp_path / "long.td").write_bytes(header + (task + bytes(-len(task) % 16)) * 65537)
    command = ("hwx", "dump", tmp_path / "long.td", "--generation", "h16g")
    result = anekit(*command, status=2, preexec_fn=capped)
    assert "65536 tasks" in result.stderr


def test_a_json_string_too_long_for_the_memory(anekit, tmp_path):
    with (tmp_path / "t.json").open("wb") as file:
        file.write(b'"')
        file.truncate(GIB // 8)
    result = anekit(
        "tokenize", tmp_path / "t.json", "a", status=2, preexec_fn=lambda: capped(GIB // 2)
    )
    assert "parsing this JSON needs" in result.stderr


@pytest.mark.parametrize(("command", "share"), [("check", "ane_flop_share"), ("plan", "ane_flops")])
def test_an_op_of_too_many_pieces_stays_whole(anekit, tmp_path, command, share):
    """Each axis could be split, but together they would make 16 million products."""
    (tmp_path / "m.mil").write_text(mil(f"{HUGE} x", f"{HUGE} y = matmul(x = x, y = x);"))
    report = anekit.json(command, tmp_path / "m.mil", status=None, preexec_fn=capped)
    assert report[share] == 0


def test_an_endless_loop_ends(anekit, tmp_path):
    loop = (
        "bool y = while_loop(loop_vars = bool(true)) (bool go) { } -> (go) (bool go) { } -> (go);"
    )
    (tmp_path / "m.mil").write_text(mil("", loop))
    result = anekit("run", tmp_path / "m.mil", status=None, preexec_fn=capped)
    assert "1000000 iterations" in result.stderr
