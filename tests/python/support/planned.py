"""Small models for which `plan` has something to say."""

import numpy as np

from support.mil_text import Program, Var


def conv_chain(channels: int, plane: tuple[int, int], depth: int, kernel: int = 1) -> Program:
    """Layers with a ReLU each. The weights are absent."""
    program = Program()
    x = program.input((1, channels, *plane))
    for index in range(depth):
        weight = program.absent((channels, channels, kernel, kernel), file=f"{index}.bin")
        x = program.same("relu", program.conv(x, weight))
    return program.returns(x)


def interrupted(op: str, **args: object) -> Program:
    """Two layers with `op` between them."""
    program = Program()
    x = program.input((1, 64, 8, 32))
    weight = np.random.default_rng(0).standard_normal((64, 64, 1, 1)) / 32
    middle: Var = program.same(op, program.conv(x, weight), **args)
    return program.returns(program.conv(middle, weight))
