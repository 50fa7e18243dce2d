"""A package written byte by byte, for what no converter would write."""

import json
from pathlib import Path


def field(number: int, value: int | bytes) -> bytes:
    """One field of a protobuf message."""

    def varint(rest: int) -> bytes:
        return bytes([rest]) if rest < 128 else bytes([rest & 127 | 128]) + varint(rest >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def write_named_package(package: Path, names: list[bytes]) -> Path:
    """A chain of ops with these names, which MIL text could not spell. Every other is a `tan`."""
    fp16 = 10
    sizes = b"".join(field(3, field(1, field(1, size))) for size in (1, 8, 8, 32))
    tensor = field(2, field(1, field(1, fp16) + field(2, 4) + sizes))
    block = field(2, names[-1])
    for index, (source, name) in enumerate(zip([b"x", *names], names, strict=False)):
        operand = field(2, field(1, b"x") + field(2, field(1, field(1, source))))
        op = field(1, b"tan" if index % 2 else b"tanh")
        block += field(3, op + operand + field(3, field(1, name) + tensor))
    opset = b"CoreML8"
    body = field(3, field(1, opset) + field(2, block))
    function = field(1, field(1, b"x") + tensor) + field(2, opset) + body
    program = field(1, 1) + field(2, field(1, b"main") + field(2, function))
    folder = package / "Data" / "com.apple.CoreML"
    folder.mkdir(parents=True)
    (folder / "model.mlmodel").write_bytes(field(1, 9) + field(502, program))
    manifest = {
        "rootModelIdentifier": "model",
        "itemInfoEntries": {"model": {"path": "com.apple.CoreML/model.mlmodel"}},
    }
    (package / "Manifest.json").write_text(json.dumps(manifest))
    return package
