"""Where the library and the tool are."""

import os
from pathlib import Path

import anekit


def find_built(name: str) -> Path:
    """A file in the installed package, or else in the build folder of the checkout around it."""
    folders = [Path(folder) / "native" for folder in anekit.__path__]
    checkout = Path(__file__).resolve().parent.parent.parent
    if (checkout / "include/anekit").is_dir():
        folders.append(checkout / os.environ.get("ANEKIT_BUILD", "build"))
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    raise ImportError(
        f"there is no {name} in {' or '.join(map(str, folders))}; "
        "install anekit with pip, or run `make` in its checkout"
    )
