"""Fixtures for every Python test, and visible skips for what a machine lacks."""

from collections.abc import Callable, Generator, Iterable
from pathlib import Path
from typing import Any, TypeVar

import pytest

from bench import paths
from bench.language_models import LANGUAGE_MODELS, LanguageModel
from bench.workload import Workload
from support.cli import Cli
from support.corpus import HAS_CORPUS, NO_CORPUS

Download = TypeVar("Download", Workload, LanguageModel)

# What `make oracles` installs. A test imports these plainly, and is skipped where they are absent.
ORACLES = {
    "coremltools",
    "gguf",
    "huggingface_hub",
    "onnx",
    "onnxruntime",
    "peft",
    "PIL",
    "safetensors",
    "scipy",
    "skimage",
    "timm",
    "tokenizers",
    "torch",
    "torchvision",
    "transformers",
}


def skip_if_oracle_is_absent(error: BaseException | None) -> None:
    if isinstance(error, ModuleNotFoundError) and error.name in ORACLES:
        pytest.skip(f"needs {error.name}; run `make oracles`", allow_module_level=True)


class ModuleWithOracles(pytest.Module):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        try:
            return super().collect()
        except self.CollectError as error:
            skip_if_oracle_is_absent(error.__cause__)
            raise


def pytest_pycollect_makemodule(module_path: Path, parent: pytest.Collector) -> pytest.Module:
    return ModuleWithOracles.from_parent(parent, path=module_path)


def pytest_itemcollected(item: pytest.Item) -> None:
    if "anekit" in getattr(item, "fixturenames", ()):
        item.add_marker("tool")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, Any, Any]:
    try:
        return (yield)
    except ModuleNotFoundError as error:
        skip_if_oracle_is_absent(error)
        raise


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture(scope="session")
def anekit(tmp_path_factory: pytest.TempPathFactory) -> Cli:
    """The tool: `anekit("info", model)`, `anekit.json(...)`, `anekit("run", bad, status=2)`."""
    if not paths.CLI.exists():
        pytest.fail(f"{paths.CLI} is not built; run `make`", pytrace=False)
    return Cli(paths.CLI, tmp_path_factory.mktemp("cli"))


@pytest.fixture(scope="session")
def standin(anekit: Cli) -> Cli:
    """The same tool, built so that its ane engine runs through the stand-in."""
    path = anekit.path.with_name("anekit-standin")
    if not path.exists():
        pytest.fail(f"{path} is not built; run `make test`", pytrace=False)
    return Cli(path, anekit.scratch)


@pytest.fixture(scope="session")
def run_model(anekit: Cli) -> Callable[..., dict[str, Any]]:
    """`run_model(model, {"x": array}, *flags, engine="cpu")` gives the outputs by name."""
    return anekit.run_model


@pytest.fixture(scope="session")
def corpus() -> Path:
    """The folder that holds corpus/ and data/."""
    if not HAS_CORPUS:
        pytest.skip(NO_CORPUS)
    return paths.CORPUS.resolve()


def downloaded(name: str, model: Download) -> Download:
    if not model.is_ready():
        pytest.skip(f"{name} is not downloaded; run `make oracles`")
    return model


@pytest.fixture(scope="session")
def hub_model() -> Callable[[str], Workload]:
    """`hub_model("resnet18")` gives a converted model with inputs and PyTorch's outputs."""
    return lambda name: downloaded(name, Workload.cached(name))


@pytest.fixture(scope="session")
def language_model() -> Callable[[str], LanguageModel]:
    """`language_model("gpt2")` gives a pretrained model, as a folder or as GGUF."""
    return lambda name: downloaded(name, LANGUAGE_MODELS[name])
