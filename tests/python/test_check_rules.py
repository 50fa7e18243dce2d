"""Each rule against a program that breaks it and one that just passes."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from support.mil_text import BUILD_INFO, Program, Type, Var

ROW = (1, 32, 1, 32)


def unary(op, shape=ROW, dtype="fp16", header=None, opset="ios18", **args):
    p = Program(opset=opset) if header is None else Program(header=header, opset=opset)
    return p.returns(p.same(op, p.input(shape, dtype), **args))


def shaped(op, shape, result, into="fp16", dtype="fp16", **args):
    p = Program()
    return p.returns(p.op(op, result, into, x=p.input(shape, dtype), **args))


def cast(source, target):
    p = Program()
    return p.returns(
        p.define(ROW, target, f'cast(x = {p.input(ROW, source).name}, dtype = string("{target}"))')
    )


def conv(x, weight, **args):
    p = Program()
    return p.returns(p.conv(p.input(x), p.absent(weight), **args))


def matmul(rows, depth, columns, batch=(1, 1)):
    p = Program()
    return p.returns(p.matmul(p.input((*batch, rows, depth)), p.input((*batch, depth, columns))))


def scalar_in_dialect(version, spelling):
    p = Program(header=f"program({version})", opset="ios16")
    x = p.input(ROW)
    p.lines.append(f"{spelling} c = const()[val = {spelling}(2)];")
    return p.returns(p.same("mul", x, y=Var("c", ())))


def matmul_flags(inline):
    p = Program()
    x, y = p.input((32, 32)), p.input((32, 32))
    flag = "bool(false)" if inline else p.const(False).name
    call = f"matmul(x = {x.name}, y = {y.name}, transpose_x = {flag}, transpose_y = {flag})"
    return p.returns(p.define((32, 32), "fp16", call))


def side_branch(op, used, shape=ROW, **args):
    p = Program()
    x = p.input(shape)
    side, main = p.same(op, x, **args), p.same("relu", x)
    return p.returns(side, main) if used else p.returns(main)


def sequence(*ops):
    p = Program()
    value = p.input(ROW)
    for op in ops:
        value = p.same(op, value)
    return p.returns(value)


def named_inputs(*names):
    p = Program()
    values = tuple(p.input(ROW, name=name) for name in names)
    shape = (1, 32 * len(names), 1, 32)
    return p.returns(p.op("concat", shape, values=values, axis=1, interleave=False))


def weighted(weights, bias=None, factor=None):
    p = Program()
    x = p.input((1, weights.shape[1], 1, 32))
    x = x if factor is None else p.same("mul", x, y=factor)
    extra = {} if bias is None else {"bias": np.full(len(weights), bias)}
    return p.returns(p.conv(x, weights[:, :, None, None], **extra))


def weight_record(data_offset):
    p = weighted(np.ones((32, 32)))
    p.blobs[80:88] = struct.pack("<Q", data_offset)
    return p


def weight_files(*files):
    p = Program()
    value = p.input(ROW)
    for file in files:
        value = p.conv(value, p.absent((32, 32, 1, 1), file=file))
    return p.returns(value)


def stateful(uses_state):
    p = Program()
    cache = p.input((), "state<tensor<fp16, [1, 32, 1, 32]>>") if uses_state else p.input(ROW)
    value = p.op("read_state", ROW, input=cache) if uses_state else cache
    return p.returns(p.same("relu", value))


def joined(branches):
    p = Program()
    x = p.input(ROW)
    values = tuple(p.same("relu", x) for _ in range(branches))
    return p.returns(
        p.op("concat", (1, 32 * branches, 1, 32), values=values, axis=1, interleave=False)
    )


def attention(constant_mask):
    p = Program()
    shape = (1, 2, 32, 32)
    q, k, v = (p.input(shape) for _ in range(3))
    mask = p.absent((1, 1, 32, 32)) if constant_mask else p.input((1, 1, 32, 32))
    return p.returns(
        p.op("scaled_dot_product_attention", shape, query=q, key=k, value=v, attn_mask=mask)
    )


def input_weight(batch, groups=1):
    p = Program()
    return p.returns(
        p.conv(p.input((batch, 32, 1, 32)), p.input((32, 32 // groups, 1, 1)), groups=groups)
    )


def int8_conv(codes, axis=0, in_parentheses=False):
    p = Program()
    shape = (*codes.shape, 1, 1)
    operands = {
        "quantized_data": codes.astype(np.int8).reshape(shape),
        "scale": np.full(shape[axis], 0.01),
        "zero_point": np.int8(0),
        "axis": axis,
    }
    text = ", ".join(f"{name} = {p.value(value)[2]}" for name, value in operands.items())
    call = f"({text})" if in_parentheses else f"()[{text}]"
    weight = p.define(shape, "fp16", f"constexpr_affine_dequantize{call}")
    return p.returns(p.conv(p.input((1, shape[1], 1, 32)), weight))


def block_scaled(block, dtype="int4"):
    p = Program()
    shape = (32, 128, 1, 1)
    data, scale = p.absent(shape, dtype), p.absent((32, 128 // block, 1, 1))
    weight = p.op("constexpr_blockwise_shift_scale", shape, data=data, scale=scale)
    return p.returns(p.conv(p.input((1, 128, 1, 32)), weight))


def cast_weights():
    p = Program()
    codes = p.absent((32, 32, 1, 1), "int8")
    weight = p.same("mul", p.op("cast", codes.shape, x=codes, dtype="fp16"), y=0.01)
    return p.returns(p.conv(p.input(ROW), weight))


def scale_between_reshapes(length):
    p = Program()
    column = (1, length, 1, 1)
    x = p.op("reshape", column, x=p.input((1, length)), shape=list(column))
    scaled = p.same("mul", x, y=p.absent(column))
    return p.returns(p.op("reshape", (1, length), x=scaled, shape=[1, length]))


def two_slices(second_start):
    p = Program()
    x = p.input(ROW)
    a = p.op("slice_by_size", (1, 8, 1, 32), x=x, begin=[0, 0, 0, 0], size=[1, 8, 1, 32])
    b = p.op("slice_by_size", (1, 4, 1, 32), x=x, begin=[0, second_start, 0, 0], size=[1, 4, 1, 32])
    return p.returns(p.op("concat", (1, 12, 1, 32), values=(a, b), axis=1, interleave=False))


def with_itself(op, same, into="fp16", **args):
    p = Program()
    x = p.input((32, 32))
    return p.returns(p.op(op, x.shape, into, x=x, y=x if same else p.input((32, 32)), **args))


def padded(amounts, result, mode):
    return shaped("pad", ROW, result, pad=amounts, mode=mode, constant_val=0.0)


def sliced_then_softmax(op, **args):
    p = Program()
    half = p.op(op, (1, 16, 1, 32), x=p.input(ROW), begin=[0, 0, 0, 0], **args)
    return p.returns(p.same("softmax", half, axis=-1))


def divided_by(op):
    p = Program()
    x = p.input(ROW)
    return p.returns(p.same("real_div", x, y=p.same(op, x)))


def width_slice(start):
    return shaped("slice_by_size", (1, 32, 1, 96), ROW, begin=[0, 0, 0, start], size=list(ROW))


def width_split(first):
    p = Program()
    sizes = [first, 64 - first]
    args = {"x": p.input((1, 32, 1, 64)), "split_sizes": sizes, "axis": -1}
    return p.returns(*p.results("split", [Type("fp16", (1, 32, 1, size)) for size in sizes], args))


def blocks(size):
    return shaped(
        "space_to_depth", (1, 1, 32, 32), (1, size**2, 32 // size, 32 // size), block_size=size
    )


def upsampled():
    factors = {"scale_factor_height": 2, "scale_factor_width": 2}
    return shaped("upsample_nearest_neighbor", ROW, (1, 32, 2, 64), **factors)


def reduced(op, into="fp16", **args):
    return shaped(op, ROW, (1, 1, 1, 32), into, keep_dims=True, **args)


@dataclass
class Case:
    rule: str
    severity: str
    breaks: Any
    passes: Any
    chip: str = "m4"
    passing_chip: str | None = None
    flags: tuple[str, ...] = ()


ONES = np.ones((32, 32))
NO_TRANSPOSE = {"transpose_x": False, "transpose_y": False}
RELU = unary("relu")

# fmt: off
CASES = [
    Case("T1", "error", scalar_in_dialect("1.0", "fp16"),
         scalar_in_dialect("1.0", "tensor<fp16, []>")),
    Case("T1", "warning", scalar_in_dialect("1.3", "tensor<fp16, []>"),
         scalar_in_dialect("1.3", "fp16")),
    Case("T1", "error", RELU, unary("relu", header="program(1.0)", opset="ios16"),
         flags=("--macos", "14")),
    Case("T2", "warning", unary("relu", header="program(1.3)"), RELU),
    Case("T2", "warning", unary("relu", header="program(1.3)" + BUILD_INFO.replace("({", "(\n{")),
         RELU),
    Case("T3", "error", unary("rsqrt"), unary("rsqrt", epsilon=1e-6)),
    Case("T3", "error", unary("gelu"), unary("gelu", mode="EXACT")),
    Case("T4", "warning", matmul_flags(inline=True), matmul_flags(inline=False)),
    Case("T6", "error", side_branch("mul", False, y=2.0), side_branch("mul", True, y=2.0)),
    Case("T6", "error", side_branch("abs", False, (32, 1)), side_branch("abs", True, (32, 1))),
    Case("T6", "warning", side_branch("abs", False), side_branch("abs", True)),
    Case("T7", "warning", sequence("relu", "identity"), sequence("identity", "relu")),
    Case("T8", "error", named_inputs("a", "state"), named_inputs("states", "x")),
    Case("T10", "error", weight_record(0), weight_record(128)),
    Case("T11", "warning", weight_files("a.bin", "b.bin"), weight_files("a.bin", "a.bin")),
    Case("T11", "error", weight_files("a.bin", "b.bin"), weight_files("a.bin", "a.bin"),
         flags=("--macos", "27")),
    Case("T12", "error", conv((1, 16384, 1, 32), (32768, 16384, 1, 1)),
         conv((1, 16384, 1, 32), (32767, 16384, 1, 1)), "m1"),
    Case("B1", "note", unary("relu", (1, 32, 1, 31)), RELU),
    Case("B2", "note", named_inputs("x2", "x10"), named_inputs("x02", "x10")),
    Case("B4", "error", unary("relu", dtype="fp32"), cast("fp32", "fp16")),
    Case("B4", "error", cast("fp16", "int32"), cast("fp16", "fp32")),
    Case("B5", "warning", cast("fp32", "fp16"), cast("fp32", "fp16"), "m1", "m3"),
    Case("B6", "error", unary("relu", (1, 32, 1, "?")), RELU),
    Case("B6", "error", unary("relu", (1, 0, 1, 32)), unary("relu", (1, 1, 1, 32))),
    Case("B7", "error", stateful(True), stateful(False)),
    Case("B8", "warning", named_inputs(*(f"x{i:03}" for i in range(256))),
         named_inputs(*(f"x{i:03}" for i in range(255)))),
    Case("S1", "warning", unary("relu", (2,) * 6), unary("relu", (2,) * 5)),
    Case("S1", "warning", matmul(32, 32, 32, (2, 2, 2)), matmul(32, 32, 32, (2, 2))),
    Case("S2", "error", unary("relu", (1, 1, 1, 16385)), unary("relu", (1, 1, 1, 16384)), "m3"),
    Case("S2", "error", unary("relu", (1, 1, 65537, 1)), unary("relu", (1, 1, 65536, 1))),
    Case("S2", "error", unary("relu", (1, 65537, 1, 1)), unary("relu", (1, 65536, 1, 1)), "m1"),
    Case("S3", "error", matmul(32, 16385, 32), matmul(32, 16384, 32)),
    Case("S4", "error", conv((1, 32000, 1, 256), (768, 32000, 1, 1)),
         conv((1, 16384, 1, 256), (768, 16384, 1, 1))),
    Case("S4", "warning", conv((1, 32512, 1, 64), (64, 32512, 1, 1)),
         conv((1, 16384, 1, 64), (64, 16384, 1, 1))),
    Case("S5", "error", conv(ROW, (8, 32, 1, 16)), conv(ROW, (8, 32, 1, 15))),
    Case("S5", "error", conv(ROW, (8, 32, 1, 14)), conv(ROW, (8, 32, 1, 13)), "m1"),
    Case("S5", "error", conv(ROW, (8, 32, 30, 1)), conv(ROW, (8, 32, 29, 1)), "m1"),
    Case("S6", "warning", conv(ROW, (32, 32, 16, 16)), conv(ROW, (32, 32, 15, 15))),
    Case("S8", "error", sequence(*["relu"] * 2304), sequence(*["relu"] * 1000)),
    Case("S8", "warning", sequence(*["relu"] * 2208), sequence(*["relu"] * 1000)),
    Case("S8", "error", weight_files(*["a"] * 384), weight_files(*["a"] * 256)),
    Case("S8", "warning", weight_files(*["a"] * 383), weight_files(*["a"] * 256)),
    Case("S9", "warning", joined(12), joined(11)),
    Case("S10", "warning", conv((1, 4097, 1, 32), (4097, 1, 1, 3), groups=4097),
         conv((1, 4096, 1, 32), (4096, 1, 1, 3), groups=4096), "m1"),
    Case("S10", "warning", conv(ROW, (8, 32, 1, 3), dilations=[1, 17]),
         conv(ROW, (8, 32, 1, 3), dilations=[1, 16]), "m1"),
    Case("O1", "error", unary("tan"), unary("tanh")),
    Case("O1", "error", reduced("reduce_prod", axes=[1]), reduced("reduce_sum", axes=[1])),
    Case("O1", "warning", upsampled(), upsampled(), "m1", "m2"),
    Case("O1", "warning", blocks(16), blocks(8)),
    Case("O2", "error", reduced("reduce_argmax", "int32", axis=1), reduced("reduce_max", axes=[1])),
    Case("O3", "error", unary("sin"), unary("tanh"), "m2"),
    Case("O3", "note", unary("cos"), unary("tanh"), "m3"),
    Case("O4", "error", attention(constant_mask=True), attention(constant_mask=False)),
    Case("O6", "error", input_weight(2), input_weight(1)),
    Case("O6", "error", input_weight(1, groups=2), input_weight(1)),
    Case("O7", "error", int8_conv(ONES, in_parentheses=True), int8_conv(ONES)),
    Case("O7", "error", int8_conv(ONES, axis=1), int8_conv(ONES)),
    Case("O8", "warning", block_scaled(32), block_scaled(64)),
    Case("O8", "warning", block_scaled(64, "int8"), block_scaled(128, "int8")),
    Case("O9", "warning", cast_weights(), int8_conv(ONES)),
    Case("O10", "warning", scale_between_reshapes(1024), scale_between_reshapes(1023), "m2"),
    Case("O11", "warning", two_slices(0), two_slices(1)),
    Case("O12", "warning", with_itself("matmul", True, **NO_TRANSPOSE),
         with_itself("matmul", False, **NO_TRANSPOSE)),
    Case("O13", "warning", matmul(32, 1, 32), matmul(32, 2, 32)),
    Case("O13", "warning", matmul(31, 31, 31), matmul(31, 32, 31)),
    Case("O14", "warning", padded([1, 1], (1, 32, 1, 34), "constant"),
         padded([1, 1], (1, 32, 1, 34), "reflect")),
    Case("O14", "warning", padded([1, 0, 0, 0, 0, 0], (1, 33, 1, 32), "constant"), RELU),
    Case("O16", "warning", unary("floor_div", y=3.0), unary("real_div", y=3.0)),
    Case("O17", "warning", sliced_then_softmax("slice_by_index", end=[1, 16, 1, 32]),
         sliced_then_softmax("slice_by_size", size=[1, 16, 1, 32])),
    Case("O18", "warning", divided_by("sqrt"), divided_by("abs"), "m1"),
    Case("O19", "warning", RELU, conv(ROW, (32, 32, 1, 1)), "m5"),
    Case("O20", "warning", conv(ROW, (8, 32, 1, 1), strides=[1, 2], result=(1, 8, 1, 16)),
         conv(ROW, (8, 32, 1, 1))),
    Case("O20", "warning", blocks(2), blocks(4)),
    Case("N1", "error", weighted(ONES, bias=32768.0), weighted(ONES, bias=32752.0)),
    Case("N1", "warning", weighted(ONES * 1024), weighted(ONES * 1023)),
    Case("N2", "warning", int8_conv(np.full((8, 512), 64)), int8_conv(np.full((8, 512), 63)), "m2"),
    Case("N3", "error", width_slice(14), width_slice(32), "m2"),
    Case("N3", "error", width_slice(33), width_slice(33), "m1", "m4"),
    Case("N3", "warning", width_slice(15), width_slice(0), "m1"),
    Case("N3", "warning", width_slice(1), width_slice(64), "m3"),
    Case("N3", "error", width_split(8), width_split(32), "m1"),
    Case("N3", "error", unary("reverse", axes=[3]), unary("reverse", axes=[1]), "m1"),
    Case("N4", "warning", weighted(ONES * 2**-13), weighted(ONES * 2**-12)),
    Case("N6", "warning", unary("round"), unary("floor")),
    Case("N7", "warning", unary("add", y=np.nan), unary("add", y=-np.inf)),
    Case("N7", "warning", with_itself("not_equal", True, "bool"),
         with_itself("not_equal", False, "bool")),
    Case("N8", "note", unary("silu"), RELU),
    Case("N9", "error", unary("softplus"), unary("softplus"), "m2", "m3"),
    Case("N10", "warning", unary("layer_norm", axes=[1], epsilon=np.float32(1e-12)),
         unary("layer_norm", axes=[1], epsilon=np.float32(6e-8))),
    Case("N10", "note", reduced("reduce_sum_square", axes=[1]), reduced("reduce_sum", axes=[1])),
    Case("N11", "warning", weighted(ONES, factor=8.0), weighted(ONES, factor=4.0)),
    Case("N12", "warning", cast("int16", "fp16"), cast("int8", "fp16")),
]

# Programs that each refuted claim says cannot work.
MYTHS = {
    "X1": named_inputs("a", "b"),
    "X2": unary("gelu", mode="TANH_APPROXIMATION"),
    "X3": weighted(ONES, bias=1.0),
    "X4": unary("relu", (1, 1, 1, 32)),
    "X5": matmul(40, 77, 33),
    "X6": input_weight(1),
    "X7": named_inputs(*(f"x{i:02}" for i in range(98))),
    "X8": shaped("tile", ROW, (2, 32, 1, 32), reps=[2, 1, 1, 1]),
    "X9": input_weight(1),
    "X10": reduced("reduce_mean", axes=[1]),
    "X11": unary("rsqrt", epsilon=1e-6),
    "X12": sequence("exp", "sqrt"),
    "X13": unary("softmax", (1, 32000, 1, 32), axis=1),
    "X14": int8_conv(ONES),
    "X15": conv((1, 768, 1, 64), (1024, 768, 1, 1)),
    "X16": attention(constant_mask=False),
    "X17": unary("mul", y=np.ones((1, 32, 1, 1))),
}
# fmt: on


def severities(anekit, program, folder, case, chip):
    report = anekit.json("check", program.save(folder), "--chip", chip, *case.flags, status=None)
    return {finding["severity"] for finding in report["findings"] if finding["rule"] == case.rule}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.rule)
def test_rule_is_broken_and_just_kept(anekit, tmp_path, case):
    assert severities(anekit, case.breaks, tmp_path / "a", case, case.chip) == {case.severity}
    assert not severities(anekit, case.passes, tmp_path / "b", case, case.passing_chip or case.chip)


def test_every_checked_rule_has_a_case_and_only_firm_ones_are_errors(anekit):
    rules = anekit.json("rules")["rules"]
    assert {rule["rule"] for rule in rules if rule["checked"]} == {case.rule for case in CASES}
    firm = {rule["rule"] for rule in rules if rule["verdict"] == "firm"}
    assert {case.rule for case in CASES if case.severity == "error"} <= firm


def undefined_output():
    return unary("relu").returns(Var("missing", ROW))


def payload_offset():
    p = weighted(ONES)
    p.lines = [line.replace("uint64(64)", "uint64(128)") for line in p.lines]
    return p


@pytest.mark.parametrize(
    ("breaks", "passes", "cause"),
    [
        pytest.param(undefined_output(), RELU, "T5", id="T5"),
        pytest.param(payload_offset(), weighted(ONES), "T9", id="T9"),
        pytest.param(
            conv(ROW, (9, 16, 1, 1), groups=2),
            conv(ROW, (8, 16, 1, 1), groups=2),
            "groups",
            id="S7",
        ),
        pytest.param(unary("random_uniform"), RELU, "random_uniform", id="O15"),
    ],
)
def test_rules_that_the_loader_keeps(anekit, tmp_path, breaks, passes, cause):
    assert cause in anekit("check", breaks.save(tmp_path / "a"), status=2).stderr
    anekit("check", passes.save(tmp_path / "b"))


@pytest.mark.parametrize("claim", MYTHS)
def test_misdiagnoses_are_not_enforced(anekit, tmp_path, claim):
    findings = anekit.json("check", MYTHS[claim].save(tmp_path), "--chip", "all")["findings"]
    # O19 is M5's doubt about programs as small as these.
    assert {finding["rule"] for finding in findings if finding["severity"] != "note"} <= {"O19"}
