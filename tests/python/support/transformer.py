"""Small language models with random weights, made and computed by transformers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

VOCABULARY = 301
CONTEXT = 1024

# Settings that tests add to those of a family.
YARN = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 64}
LLAMA3 = {**YARN, "rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
AWKWARD = {"hidden_size": 54, "intermediate_size": 77, "num_attention_heads": 9}

LLAMA = {
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
SIZES = {
    "llama": LLAMA,
    "qwen2": LLAMA,
    "qwen3": {**LLAMA, "head_dim": 32},
    "gpt2": {"n_embd": 64, "n_layer": 2, "n_head": 4, "bos_token_id": 1, "eos_token_id": 2},
}


@dataclass(frozen=True)
class Transformer:
    module: Any  # in fp32, holding exactly the values that were saved
    folder: Path

    def logits(self, tokens: list[int]) -> np.ndarray:
        with torch.no_grad():
            return self.module(torch.tensor([tokens])).logits[0].numpy()


def randomize(module: Any) -> None:
    """Uneven attention, and no gain of 1 or bias of 0, so that every part shows in the logits."""
    for name, parameter in module.named_parameters():
        if parameter.ndim == 2:
            parameter.normal_(0, 1 / min(parameter.shape) ** 0.5)
        elif name.endswith("bias"):
            parameter.normal_(0, 0.3)
        else:
            parameter.uniform_(0.5, 1.5)


def make_transformer(
    folder: Path,
    family: str,
    dtype: str = "float32",
    shard_size: str = "1GB",
    **settings: Any,
) -> Transformer:
    common = {"vocab_size": VOCABULARY, "max_position_embeddings": CONTEXT}
    config = transformers.AutoConfig.for_model(family, **{**common, **SIZES[family], **settings})
    torch.manual_seed(0)
    module = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        randomize(module)
    module.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=shard_size)
    return load_transformer(folder)


def load_transformer(folder: Path) -> Transformer:
    models = transformers.AutoModelForCausalLM
    return Transformer(models.from_pretrained(folder, torch_dtype=torch.float32).eval(), folder)
