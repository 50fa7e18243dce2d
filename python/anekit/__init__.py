"""Run, check and plan models for Apple's Neural Engine, on any machine.

model = anekit.load("model.mlpackage", engine="sim")
outputs = model.predict({"x": array})
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anekit._api import *  # noqa: F403
else:
    # Names are loaded at their first use, so that the command starts without NumPy.

    def __getattr__(name: str) -> object:
        if not name.startswith("_") or name in ("__all__", "__version__"):
            api = import_module("anekit._api")
            globals().update({key: getattr(api, key) for key in (*api.__all__, "__all__")})
        if name not in globals():
            raise AttributeError(f"module 'anekit' has no attribute '{name}'")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
