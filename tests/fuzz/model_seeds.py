"""Seeds for the readers of models and arrays."""

import io
import math
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench import paths
from support.mil_text import BLOB_CODES, literal
from support.random_graphs import RandomGraph
from tests.fuzz.parts import INPUTS, Seeds

TENSOR = re.compile(r"(list:|state:)?(\w+)\[(.*?)\](?:\{(.*)\})?")
LARGEST_CONSTANT = 200
RANDOM_GRAPHS = 20


def spell_type(word: str) -> str:
    kind, dtype, dims, _ = TENSOR.findall(word)[0]
    tensor = f"tensor<{dtype}, [{dims.replace(',', ', ')}]>"
    return {"list:": f"list<{tensor}, 2>", "state:": f"state<{tensor}>", "": tensor}[kind]


def spell_constant(word: str) -> str:
    """From the shorthand of op_types.txt."""
    if word.startswith("'"):
        return f'string("{word[1:-1]}")'
    if word in ("true", "false"):
        return f"bool({word})"
    if word.startswith("["):
        return f"tensor<int32, [{len(re.findall(r'[0-9]+', word))}]>({word})"
    if not TENSOR.fullmatch(word):
        return f"fp32({word})" if "." in word else f"int32({word})"
    _, dtype, dims, given = TENSOR.findall(word)[0]
    shape = [int(size) for size in dims.split(",") if size]
    if math.prod(shape) > LARGEST_CONSTANT:
        return f'{spell_type(word)}(BLOBFILE(path = string("{word}"), offset = uint64(64)))'
    elements = np.zeros(shape, np.float64 if "fp" in dtype else bool if dtype == "bool" else int)
    numbers = [float(number) for number in given.split(",") if number]
    elements.flat[: len(numbers)] = numbers
    return f"{spell_type(word)}({literal(elements.tolist())})"


def op_program(line: str) -> str:
    call, results = re.split(" [=~]>", line)
    opset, op, *words = call.split()
    inputs: list[str] = []
    bound: dict[str, list[str]] = {}
    for name, word in (word.split("=") for word in words):
        is_input = TENSOR.fullmatch(word) and "{" not in word
        bound.setdefault(name, []).append(f"x{len(inputs)}" if is_input else spell_constant(word))
        inputs += [f"{spell_type(word)} x{len(inputs)}"] if is_input else []
    arguments = ", ".join(
        f"{name} = {values[0] if len(values) == 1 else '(' + ', '.join(values) + ')'}"
        for name, values in bound.items()
    )
    outputs = {f"y{index}": spell_type(word) for index, word in enumerate(results.split())}
    declared = ", ".join(f"{spelled} {name}" for name, spelled in outputs.items())
    return (
        f"program(1.3) {{ func main<{opset}>({', '.join(inputs)}) {{\n"
        f"{declared} = {op}({arguments});\n}} -> ({', '.join(outputs)}); }}\n"
    )


def mil() -> Seeds:
    """Chains of ops, and a program for each valid case of the type rules that gives tensors."""
    lines = (paths.ROOT / "tests/data/op_types.txt").read_text().splitlines()
    cases = [line for line in lines if re.match(r"ios\d+ (?!classify).* [=~]> \w+\[", line)]
    texts = {f"{line.split()[1]}-{index}": op_program(line) for index, line in enumerate(cases)}
    texts |= {f"chain-{seed}": RandomGraph(seed).program.text() for seed in range(RANDOM_GRAPHS)}
    return {name: text.encode() for name, text in texts.items()}


def blob() -> Seeds:
    header = (paths.ROOT / "include/anekit/type.h").read_text()
    dtypes = [name.lower() for name in re.findall(r"^    ANEKIT_(\w+),", header, re.MULTILINE)]
    count = 24
    seeds = {}
    for dtype, code in BLOB_CODES.items():
        size = count * int(re.findall(r"\d+", dtype)[0]) // 8
        request = struct.pack("<QII", 64, count, dtypes.index(dtype))
        records = struct.pack("<II56xIIQQ40x", 1, 2, 0xDEADBEEF, code, size, 128)
        seeds[dtype] = request + records + bytes(range(size))
    return seeds


def npy() -> Seeds:
    seeds = {}
    for index, dtype in enumerate(["<f2", ">f4", "<f8", "i1", ">u2", "<i4", ">i8", "?"]):
        array = np.arange(6).reshape(1, 2, 3).astype(dtype, order="F" if index % 2 else "C")
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (1 + index % 3, 0))  # type: ignore[no-untyped-call]
        seeds[array.dtype.name] = file.getvalue()
    return seeds


def hwx() -> Seeds:
    """What the tool compiles from the MIL seeds."""
    seeds = {}
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "program.hwx"
        for name in ("attention", "convolution", "quantized"):
            source = INPUTS / f"mil/{name}.mil"
            command = [paths.CLI, "compile", source, "--random-weights", "-o", output]
            subprocess.run(list(map(str, command)), check=True, capture_output=True)
            seeds[name] = output.read_bytes()
    return seeds
