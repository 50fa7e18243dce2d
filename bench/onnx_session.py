"""ONNX Runtime at its best: every graph optimisation, and no copies of inputs or outputs."""

from pathlib import Path

import numpy as np
import onnxruntime

from bench.arrays import Arrays

LOG_ERRORS_ONLY = 3


class OnnxSession:
    def __init__(self, path: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = LOG_ERRORS_ONLY
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.binding = self.session.io_binding()
        self.outputs: Arrays = {}
        self.inputs: Arrays = {}

    def write(self, inputs: Arrays) -> None:
        self.inputs = inputs  # bound in place, so they must stay alive
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        for output in self.session.get_outputs():
            array = self.outputs[output.name] = np.empty(output.shape, np.float32)
            value = onnxruntime.OrtValue.ortvalue_from_numpy(array)
            self.binding.bind_ortvalue_output(output.name, value)

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)

    def read(self) -> Arrays:
        return self.outputs
