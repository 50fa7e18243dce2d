"""Pretrained language models, as Hugging Face folders and as GGUF files in the cache."""

from dataclasses import dataclass
from pathlib import Path

from bench.workload import MODELS

FILES = (
    "config.json",
    "generation_config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)


@dataclass(frozen=True)
class LanguageModel:
    name: str
    repository: str
    splitter: str  # llama.cpp's name for the tokenizer's pattern
    gguf_types: tuple[str, ...]

    @property
    def folder(self) -> Path:
        """A link to the hub's snapshot."""
        return MODELS / self.name / "hub"

    def gguf(self, type_name: str) -> Path:
        return MODELS / self.name / f"{type_name}.gguf"

    def is_ready(self) -> bool:
        paths = [*(self.folder / name for name in FILES), *map(self.gguf, self.gguf_types)]
        return all(path.exists() for path in paths)

    def make(self) -> None:
        # Imported here because they take many seconds, which a full cache should not cost.
        from huggingface_hub import snapshot_download

        from bench.gguf_export import encoder, export_gguf

        snapshot = snapshot_download(self.repository, allow_patterns=list(FILES))
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.unlink(missing_ok=True)
        self.folder.symlink_to(snapshot)
        for type_name in self.gguf_types:
            path = self.gguf(type_name)
            draft = path.with_suffix(".draft")
            export_gguf(self.folder, draft, encoder(type_name), self.splitter).replace(path)


SMOLLM2 = LanguageModel("smollm2", "HuggingFaceTB/SmolLM2-135M-Instruct", "smollm", ("F16", "Q8_0"))
GPT2 = LanguageModel("gpt2", "openai-community/gpt2", "gpt-2", ("F16",))
LANGUAGE_MODELS = {model.name: model for model in (SMOLLM2, GPT2)}
