"""Small MIL programs for tests of the command line."""

import struct
from pathlib import Path

import numpy as np

WEIGHT = np.arange(12, dtype=np.float32).reshape(3, 4)
BLOB = 'BLOBFILE(path = string("@model_path/weights/weight.bin"), offset = uint64(64))'

# y = x WEIGHT^T, and the rows of y that `rows` names.
LAYER = f"""\
program(1.3)
{{
    func main<ios18>(tensor<fp32, [2, 4]> x, tensor<int32, [3]> rows) {{
        tensor<fp32, [3, 4]> w = const()[val = tensor<fp32, [3, 4]>({BLOB})];
        tensor<fp32, [2, 3]> y = linear(x = x, weight = w);
        tensor<fp32, [3, 3]> picked = gather(x = y, indices = rows, axis = int32(0));
    }} -> (y, picked);
}}
"""

RANGES = (
    "FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>, "
    "tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>"
    '((("DefaultShapes", {{"x", [2, 4]}}), ("RangeDims", {{"x", [[2, 2], [1, 9]]}})))'
)

# Two functions: one with a ranged input, one with a state.
FUNCTIONS = f"""\
program(1.3)
{{
    func main<ios18>(tensor<fp32, [2, ?]> x) [{RANGES}] {{
        tensor<fp32, [2, ?]> y = relu(x = x);
    }} -> (y);
    func count<ios18>(state<tensor<fp16, [2]>> total, tensor<fp16, [2]> step) {{
        tensor<fp16, [2]> before = read_state(input = total);
        tensor<fp16, [2]> after = add(x = before, y = step);
        write_state(input = total, data = after);
    }} -> (after);
}}
"""

SLICE = """\
program(1.3)
{
    func main<ios18>(tensor<fp16, [1, 1, 1, 64]> x) {
        tensor<fp16, [1, 1, 1, 32]> part = slice_by_size(x = x,
            begin = tensor<int32, [4]>([0, 0, 0, 3]), size = tensor<int32, [4]>([1, 1, 1, 32]));
        tensor<fp16, [1, 1, 1, 32]> y = relu(x = part);
    } -> (y);
}
"""


def weight_file() -> bytes:
    header = struct.pack("<II56x", 1, 2)
    record = struct.pack("<IIQQ40x", 0xDEADBEEF, 2, WEIGHT.nbytes, 128)
    return header + record + WEIGHT.tobytes()


def write_model(folder: Path, text: str | bytes = LAYER) -> Path:
    (folder / "weights").mkdir(parents=True)
    (folder / "model.mil").write_bytes(text.encode() if isinstance(text, str) else text)
    (folder / "weights/weight.bin").write_bytes(weight_file())
    return folder


def layer_inputs() -> dict[str, np.ndarray]:
    return {
        "x": np.array([[1, 0, 2, 3], [4, 1, 0, 5]], np.float32),
        "rows": np.array([1, 0, 1], np.int32),
    }


def mil(inputs: str, body: str = "", outputs: str = "y") -> str:
    return f"program(1.3) {{ func main<ios18>({inputs}) {{ {body} }} -> ({outputs}); }}"
