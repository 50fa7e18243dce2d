"""Turns a PyTorch module into a workload: Core ML, ONNX, inputs and expected outputs."""

import os
import shutil
from dataclasses import dataclass

import coremltools as ct
import numpy as np
import onnx
import torch
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.arrays import Arrays, save_arrays
from bench.workload import VERSION, Workload


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module  # takes the inputs in order and returns one tensor
    inputs: Arrays
    output: str

    def arguments(self) -> tuple[torch.Tensor, ...]:
        return tuple(torch.from_numpy(array) for array in self.inputs.values())


def write_core_ml(network: Network, workload: Workload) -> None:
    """Converts with the defaults that users get: an ML Program that computes in fp16."""
    model = ct.convert(
        torch.jit.trace(network.module, network.arguments()),
        inputs=[
            ct.TensorType(name=name, shape=array.shape, dtype=array.dtype.type)
            for name, array in network.inputs.items()
        ],
        outputs=[ct.TensorType(name=network.output)],
        convert_to="mlprogram",
        skip_model_load=True,
    )
    model.save(str(workload.package))


def write_onnx(network: Network, workload: Workload) -> None:
    torch.onnx.export(
        network.module,
        network.arguments(),
        workload.onnx("fp32"),
        input_names=list(network.inputs),
        output_names=[network.output],
        opset_version=17,
    )
    half = convert_float_to_float16(onnx.load(workload.onnx("fp32")), keep_io_types=True)
    onnx.save(half, workload.onnx("fp16"))


def export(network: Network, destination: Workload) -> None:
    """Works in a folder of its own and renames it, so that readers never see half a workload."""
    draft = Workload(destination.folder.with_name(f"{destination.folder.name}.{os.getpid()}"))
    network.module.eval()
    try:
        with torch.no_grad():
            expected: np.ndarray = network.module(*network.arguments()).numpy()
            save_arrays(draft.inputs_folder, network.inputs)
            save_arrays(draft.expected_folder, {network.output: expected})
            write_core_ml(network, draft)
            write_onnx(network, draft)
        draft.stamp.write_text(VERSION)
        shutil.rmtree(destination.folder, ignore_errors=True)
        draft.folder.rename(destination.folder)
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)
