"""The MIL programs for which the corpus holds the tasks that Apple's compiler wrote."""

import re
from collections.abc import Mapping

import numpy as np

from support.mil_text import Program, Var

PORT = re.compile(r"(\d+)=(\w+)(?::(\w+))?\[([\d,]+)\]")
EIGHTH = np.float16(0.125)


def patterned(*shape: int) -> np.ndarray:
    """The weights of the published hashes."""
    return ((np.arange(np.prod(shape)) % 7 - 3) / 8).astype(np.float16).reshape(shape)


def int8_weights(program: Program, codes: np.ndarray, scale: np.ndarray | np.float16) -> Var:
    scales = np.asarray(scale, np.float16).reshape(-1, *[1] * (codes.ndim - 1))
    return program.op("constexpr_blockwise_shift_scale", codes.shape, data=codes, scale=scales)


def requantize(program: Program, x: Var, scale: np.float16) -> Var:
    codes = program.op("quantize", x.shape, "int8", input=x, scale=scale, output_dtype="int8")
    return program.op("dequantize", x.shape, input=codes, scale=scale)


def around_blocks(program: Program, x: Var, weight: np.ndarray, name: str) -> Var:
    _, channels, height, width = map(int, x.shape)
    deep = (1, channels * 16, height // 4, width // 4)
    mixed = program.conv(program.op("space_to_depth", deep, x=x, block_size=4), weight)
    return program.op("depth_to_space", x.shape, name=name, x=mixed, block_size=4)


def add_layers(program: Program, operation: str, x: Var, y: Var) -> Var:
    if operation.startswith("four 1x1"):
        for layer in range(4):
            x = requantize(program, x, EIGHTH) if layer else x
            ones = int8_weights(program, np.ones((64, 64, 1, 1), np.int8), EIGHTH)
            x = program.conv(x, ones, name=y.name if layer == 3 else None)
        return x
    shape = re.findall(r"w\[([\d,]+)\]", operation)[0]
    weight = patterned(*map(int, shape.split(",")))
    if "space_to_depth" in operation:
        return around_blocks(program, x, weight, y.name)
    if "@" in operation:
        return program.op("linear", y.shape, name=y.name, x=x, weight=weight)
    if "relu" in operation:
        return program.same("relu", program.conv(x, weight), name=y.name)
    return program.conv(x, weight, groups=int(x.shape[1]) // weight.shape[1], name=y.name)


def add_operation(program: Program, operation: str, inputs: Mapping[str, Var], y: Var) -> Var:
    def last(op: str, **args: object) -> Var:
        return program.op(op, y.shape, y.dtype, y.name, **args)

    if "w[" in operation or operation.startswith("four"):
        return add_layers(program, operation, inputs["x"], y)
    if "a @ b" in operation:
        flags = {"transpose_x": False, "transpose_y": False}
        if "gelu" in operation:
            return last("gelu", x=program.matmul(inputs["a"], inputs["b"]), mode="EXACT")
        return last("matmul", x=inputs["a"], y=inputs["b"], **flags)
    if found := re.fullmatch(r"y = (\w+)\(a, b\)", operation):
        op = {"max": "maximum", "div": "real_div"}.get(found[1], found[1])
        return last(op, x=inputs["a"], y=inputs["b"])
    x = inputs["x"]
    if found := re.fullmatch(r"y = x ([+*]) (.*)", operation):
        constant = patterned(1, 64, 1, 1) if found[2].startswith("c[") else float(found[2])
        return last("add" if found[1] == "+" else "mul", x=x, y=constant)
    op = re.findall(r"y = (\w+)\(", operation)[0]
    if found := re.search(r"axis=(\d)", operation):
        return last(op, x=x, axes=[int(found[1])], keep_dims=True)
    if op == "quantize":
        return last(op, input=x, scale=EIGHTH, output_dtype="int8")
    if op == "dequantize":
        return last(op, input=x, scale=EIGHTH)
    if "_to_" in op:
        return last(op, x=x, block_size=4)
    return last(op, x=x, epsilon=1e-6) if "1e-6" in operation else last(op, x=x)


def program_of(row: Mapping[str, str]) -> Program:
    """For a row of streams.tsv. Ports are named so that they sort into the row's slots."""
    program = Program()
    ports = {
        name: Var(f"slot{slot}", tuple(map(int, shape.split(","))), dtype or "fp16")
        for slot, name, dtype, shape in PORT.findall(row["slots"])
    }
    y = ports.pop("y")
    program.inputs = list(ports.values())
    return program.returns(add_operation(program, row["operation"], ports, y))
