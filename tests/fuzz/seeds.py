"""Writes each fuzz target's seeds and dictionary.

Usage: python -m tests.fuzz.seeds FOLDER
"""

import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import paths
from tests.fuzz import language_seeds, model_seeds
from tests.fuzz.parts import INPUTS, SEPARATOR, Seeds

EXTREMES = ["-1", "0", "65536", "2147483647", "-2147483648", "4294967296", "281474976710656"]
EXTREMES += ["9223372036854775807", "1e308", "1e-320", "nan", "null", "true", "[]", "{}"]
QUOTED_WORD = re.compile(r'["`]([\w.<>|@/-]{2,40})["`]')


@dataclass(frozen=True)
class Target:
    generate: Callable[[], Seeds]
    word_sources: tuple[str, ...] = ()  # the words that these files quote make the dictionary


TARGETS = {
    "blob": Target(model_seeds.blob),
    "checkpoint": Target(dict, ("src/train/run/record.c", "src/train/settings.c")),
    "data": Target(language_seeds.data, ("src/train/data/*.c",)),
    "gguf": Target(language_seeds.gguf, ("src/llm/**/read_gguf.c", "src/llm/checkpoint.c")),
    "hwx": Target(model_seeds.hwx),
    "llama2c": Target(language_seeds.llama2c),
    "mil": Target(model_seeds.mil, ("src/formats/mil_*.c", "src/ir/type.c", "docs/ops.md")),
    "npy": Target(model_seeds.npy, ("src/formats/npy_*",)),
    "package": Target(dict, ("docs/ops.md",)),
    "safetensors": Target(
        language_seeds.safetensors, ("src/llm/read_hugging_face.c", "src/formats/safetensors.c")
    ),
    "tables": Target(
        dict, ("src/analysis/workloads/*.c", "src/target/cost/parameters.def", "src/target/chip*")
    ),
    "tokenizer": Target(language_seeds.tokenizer, ("src/llm/tokenizer/*.c",)),
}


def write_seeds(name: str, folder: Path) -> list[Path]:
    """The inputs that the target must accept: those generated, and those under inputs/."""
    seeds = TARGETS[name].generate()
    seeds |= {path.name: path.read_bytes() for path in sorted(INPUTS.glob(f"{name}/*"))}
    folder.mkdir(parents=True, exist_ok=True)
    for file_name, content in seeds.items():
        (folder / file_name).write_bytes(content)
    return [folder / file_name for file_name in seeds]


def dictionary(name: str) -> str:
    words = {*EXTREMES, SEPARATOR.decode()}
    for pattern in TARGETS[name].word_sources:
        for path in paths.ROOT.glob(pattern):
            words.update(QUOTED_WORD.findall(path.read_text()))
    escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in sorted(words))
    return "".join(f'"{word}"\n' for word in escaped)


if __name__ == "__main__":
    for target in TARGETS:
        write_seeds(target, Path(sys.argv[1]) / target)
        (Path(sys.argv[1]) / f"{target}.dict").write_text(dictionary(target))
