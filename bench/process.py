"""Runs a program to its end, and learns how much memory it took."""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass

from bench.contender import BenchError

MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    output: str
    errors: str
    peak_bytes: int  # resident, mapped files included


def run_measured(*command: object) -> Finished:
    """A child starts with its parent's peak, so the caller must be the smaller of the two."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        try:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
            )
        except OSError as error:
            raise BenchError(f"cannot run {words[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        result = Finished(output.read(), errors.read(), usage.ru_maxrss * MAXRSS_UNIT)
    if process.returncode != 0:
        raise BenchError(f"{words[0]} ended with status {process.returncode}:\n{result.errors}")
    return result
