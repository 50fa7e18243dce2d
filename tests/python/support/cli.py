"""Drives the command-line tool as a user would."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.arrays import load_arrays, save_arrays

TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Cli:
    path: Path
    scratch: Path

    def __call__(
        self,
        *args: object,
        status: int | None = 0,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.CompletedProcess[str]:
        """Runs the tool, which must exit with `status` unless that is None.

        `env` adds to the environment; other options go to subprocess.run.
        """
        command = [str(self.path), *map(str, args)]
        result = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env={**os.environ, **(env or {})},
            **{"timeout": TIMEOUT_SECONDS, **options},
        )
        if status is not None and result.returncode != status:
            raise AssertionError(
                f"{' '.join(command)}\nexited with {result.returncode}, not {status}:\n"
                f"{result.stderr}{result.stdout[-2000:]}"
            )
        return result

    def json(self, *args: object, **options: Any) -> Any:
        """The report of a command run with --json."""
        return json.loads(self(*args, "--json", **options).stdout)

    def commands(self) -> list[str]:
        """Those that --help lists, such as "run" and "hwx dump"."""
        return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", self("--help").stdout, re.MULTILINE)

    def options(self, command: str) -> list[str]:
        """The long names of a command's options, but for --help."""
        text = self(*command.split(), "--help").stdout
        return re.findall(r"^ +(?:-\w, )?(--(?!help)[\w-]+)", text, re.MULTILINE)

    def save_inputs(self, inputs: Mapping[str, np.ndarray]) -> Path:
        """A new folder of NAME.npy files, as --inputs reads it."""
        folder = Path(tempfile.mkdtemp(prefix="inputs-", dir=self.scratch))
        save_arrays(folder, inputs)
        return folder

    def run_model(
        self,
        model: Path | str,
        inputs: Mapping[str, np.ndarray],
        *args: object,
        engine: str = "cpu",
        **options: Any,
    ) -> dict[str, np.ndarray]:
        """Runs a model on arrays and returns its outputs by name."""
        outputs = Path(tempfile.mkdtemp(prefix="outputs-", dir=self.scratch))
        folders = ["--inputs", self.save_inputs(inputs), "-o", outputs]
        self("run", model, "--engine", engine, *folders, *args, **options)
        return load_arrays(outputs)
