"""A pseudo-terminal, for tests of what the tool shows on one."""

import os

import pytest


def open_terminal() -> tuple[int, int]:
    """The end that reads the screen, and the end that a program writes to."""
    try:
        return os.openpty()
    except OSError:
        pytest.skip("needs a pseudo-terminal; mount /dev/pts")
