"""Wraps a bare stream of tasks in an HWX container, by a route that shares nothing with anekit."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PAGE = 0x4000
FIRST_ADDRESS = 0x30000000
TYPE_NUMBERS = {"int8": 2, "uint8": 3, "float16": 5, "float32": 6}


@dataclass(frozen=True)
class Tensor:
    name: str
    slot: int
    shape: tuple[int, ...]
    is_output: bool = False
    dtype: str = "float16"

    @property
    def dims(self) -> tuple[int, ...]:
        return (1,) * (4 - len(self.shape)) + self.shape

    @property
    def strides(self) -> tuple[int, int, int, int]:
        size = np.dtype(self.dtype).itemsize
        row = round_up(self.dims[3] * size, 64)
        return (self.dims[1] * self.dims[2] * row, self.dims[2] * row, row, size)


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def padded(data: bytes, multiple: int) -> bytes:
    return data.ljust(round_up(len(data), multiple), b"\0")


def command(kind: int, body: bytes) -> bytes:
    body = padded(body, 8)
    return struct.pack("<II", kind, 8 + len(body)) + body


def segment(names: tuple[bytes, bytes], address: int, size: int, offset: int) -> bytes:
    pages = round_up(size, PAGE)
    head = struct.pack("<16s4Q4I", names[0], address, pages, offset, offset and pages, 1, 1, 1, 0)
    section = struct.pack("<16s16s2Q8I", names[1], names[0], address, size, offset, *[0] * 7)
    return command(0x19, head + section)


def state(flavour: int, size: int, words: Mapping[int, int], strings: bytes) -> bytes:
    body = bytearray(size)
    for offset, value in {8: flavour, 0xC: size // 4 - 4, **words}.items():
        struct.pack_into("<I", body, offset, value)
    return command(4, bytes(body[8:]) + strings)


def tensor_state(tensor: Tensor) -> bytes:
    symbol = tensor.name.encode() + b"@output" * tensor.is_output + b"\0"
    words = {0x10: 3, 0x14: 1 + tensor.is_output, 0x18: 0x88, 0x20: 0x8D, 0x38: 1, 0x78: 1}
    words |= {0x24: TYPE_NUMBERS[tensor.dtype], 0x70: tensor.strides[0], 0x7C: 0x8D + len(symbol)}
    words |= {0x28 + 4 * axis: dim for axis, dim in enumerate(tensor.dims)}
    words |= {0x50 + 8 * axis: stride for axis, stride in enumerate(tensor.strides)}
    return state(3, 0x88, words, b"main\0" + symbol + tensor.name.encode() + b"\0")


def descriptor(subtype: int, addresses: Mapping[int, int], tasks: int) -> bytes:
    if subtype == 4:
        words = {0x10 + 8 * slot: address for slot, address in addresses.items()}
        return state(1, 0x860, words | {0x818: 156, 0x81C: tasks, 0x83C: 0x860}, b"main\0")
    words = {0x10 + 16 * slot: address for slot, address in addresses.items()}
    return state(4, 0x878, words | {0x830: tasks, 0x848: 0x878}, b"main\0")


def container(
    text: bytes,
    tasks: int,
    tensors: Sequence[Tensor],
    data: Mapping[int, bytes],
    scratch: int = 0,
    subtype: int = 7,
) -> bytes:
    """`data` gives the constants in slot 1, and weights or tables in any later slot."""
    stored = {0: text, **data}
    names = {0: (b"__TEXT", b"__text"), 1: (b"__TEXT", b"__const"), 3: (b"__DATA", b"__bss")}
    sizes = {slot: len(content) for slot, content in stored.items()}
    sizes |= {3: scratch} if scratch else {}
    for tensor in tensors:
        names[tensor.slot] = (b"__FVMLIB", b"__data" if tensor.is_output else b"__const")
        sizes[tensor.slot] = tensor.dims[0] * tensor.strides[0]
    commands, addresses, address, payload = [], {}, FIRST_ADDRESS, b""
    for slot, size in sizes.items():
        offset = PAGE + len(payload) if slot in stored else 0
        commands.append(segment(names.get(slot, (b"__KERN_0", b"__kern_0")), address, size, offset))
        payload += padded(stored.get(slot, b""), PAGE)
        addresses[slot] = address
        address += round_up(size, PAGE)
    for tensor in tensors:
        place = struct.pack("<IIQ", 0x18, 0, addresses[tensor.slot])
        commands.append(command(0x40, place + tensor.name.encode() + b"\0"))
    commands += [descriptor(subtype, addresses, tasks), *map(tensor_state, tensors)]
    body = b"".join(commands)
    header = struct.pack("<8I", 0xBEEFFACE, 0x80, subtype, 2, len(commands), len(body), 0x200000, 0)
    return padded(header + body, PAGE) + payload


def pack_weights(weights: NDArray[Any], lanes: int, cores: int = 16) -> bytes:
    """[output, input, ky, kx] as the cores read it, for outputs that fill whole passes."""
    passes = weights.reshape(-1, cores, lanes, weights[0].size)
    return b"".join(padded(core.tobytes(), 64) for core in passes.transpose(1, 0, 3, 2))


def correlate(
    x: NDArray[Any], weights: NDArray[Any], pads: Iterable[tuple[int, int]]
) -> NDArray[Any]:
    """A dense or depthwise convolution of [C, H, W] with stride 1, in float64."""
    x = np.pad(x.astype(np.float64), [(0, 0), *pads])
    windows = np.lib.stride_tricks.sliding_window_view(x, (1, *weights.shape[2:]))[:, :, :, 0]
    if weights.shape[1] == len(x):
        return np.tensordot(weights.astype(np.float64), windows, axes=((1, 2, 3), (0, 3, 4)))
    return np.asarray(np.einsum("chwyx,cyx->chw", windows, weights[:, 0].astype(np.float64)))
