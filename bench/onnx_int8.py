"""Quantizes a workload with ONNX Runtime's own tool: `python -m bench.onnx_int8 FOLDER`."""

import logging
import sys
from pathlib import Path

import onnx
from onnxruntime import quantization

from bench.arrays import Arrays
from bench.workload import INT8_PRECISIONS, Workload


class OneSample:
    def __init__(self, inputs: Arrays) -> None:
        self.samples = iter([inputs])

    def get_next(self) -> Arrays | None:
        return next(self.samples, None)


def write_int8(workload: Workload, precision: str) -> None:
    """Writes QLinearConv nodes, each with its ReLU folded into the range of its output."""
    types = quantization.QuantType
    draft = workload.onnx(f"{precision}.draft")
    quantization.quantize_static(
        workload.onnx("fp32"),
        draft,
        OneSample(workload.inputs()),
        quant_format=quantization.QuantFormat.QOperator,
        per_channel=True,
        activation_type=types.QUInt8 if precision == "u8s8" else types.QInt8,
        weight_type=types.QInt8,
    )
    if any(node.op_type == "Conv" for node in onnx.load(draft).graph.node):
        raise RuntimeError(f"{draft} still has a float convolution")
    draft.rename(workload.onnx(precision))


def main() -> None:
    logging.disable(logging.WARNING)
    for precision in INT8_PRECISIONS:
        write_int8(Workload(Path(sys.argv[1])), precision)


if __name__ == "__main__":
    main()
