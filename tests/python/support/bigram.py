"""A Llama whose next logits are a table's row for the last token, so a test can script its text.

Its layer adds nothing to a one-hot embedding. Tokens below 256 are bytes. It needs only NumPy.
"""

import json
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

SIZE = 264  # of the vocabulary and the embedding
END = 256
CHATML = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
LLAMA3 = (
    "<|end_of_text|>",
    "<|begin_of_text|>",
    "<|eot_id|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
)
NEVER = -50.0


def write_safetensors(path: Path, tensors: Mapping[str, np.ndarray]) -> None:
    header = {}
    data = b""
    for name, array in tensors.items():
        offsets = [len(data), len(data) + 4 * array.size]
        header[name] = {"dtype": "F32", "shape": array.shape, "data_offsets": offsets}
        data += array.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def edit_json(path: Path, **changes: Any) -> None:
    """A change to None removes the key."""
    merged = {**json.loads(path.read_text()), **changes}
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))


def byte_pieces() -> dict[str, int]:
    """Byte-level BPE spells the unprintable bytes with the characters from U+0100 on."""
    hidden = [byte for byte in range(256) if byte == 32 or not chr(byte).isprintable()]
    return {chr(256 + hidden.index(byte) if byte in hidden else byte): byte for byte in range(256)}


def write_tokenizer(path: Path, specials: Sequence[str]) -> None:
    """It has one merge, because GGUF cannot hold an empty list."""
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    plain = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": END + index, "content": text, "special": True, **plain}
            for index, text in enumerate(specials)
        ],
        "normalizer": None,
        "pre_tokenizer": {**byte_level, "use_regex": True},
        "post_processor": None,
        "decoder": {**byte_level, "use_regex": True},
        "model": {
            "type": "BPE",
            "vocab": {**byte_pieces(), "~~": END + len(specials)},
            "merges": ["~ ~"],
        },
    }
    path.write_text(json.dumps(tokenizer))


def bigram_tensors(table: np.ndarray) -> dict[str, np.ndarray]:
    layer = {
        "input_layernorm": np.ones(SIZE),
        "post_attention_layernorm": np.ones(SIZE),
        **{f"self_attn.{name}_proj": np.zeros((8, SIZE)) for name in "qkv"},
        "self_attn.o_proj": np.zeros((SIZE, 8)),
        "mlp.gate_proj": np.zeros((16, SIZE)),
        "mlp.up_proj": np.zeros((16, SIZE)),
        "mlp.down_proj": np.zeros((SIZE, 16)),
    }
    return {
        "model.embed_tokens.weight": np.eye(SIZE),
        **{f"model.layers.0.{name}.weight": array for name, array in layer.items()},
        "model.norm.weight": np.full(SIZE, SIZE**-0.5),
        "lm_head.weight": table.T,
    }


def write_bigram(
    folder: Path, table: np.ndarray, specials: Sequence[str] = CHATML, context: int = 8192
) -> Path:
    config = {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_act": "silu",
        "hidden_size": SIZE,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "num_key_value_heads": 1,
        "head_dim": 8,
        "vocab_size": SIZE,
        "max_position_embeddings": context,
        "rms_norm_eps": 1e-6,
        "rope_theta": 10000.0,
        "tie_word_embeddings": False,
        "eos_token_id": END,
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    write_safetensors(folder / "model.safetensors", bigram_tensors(table))
    write_tokenizer(folder / "tokenizer.json", specials)
    return folder


def script(*tokens: int) -> np.ndarray:
    """The table under which each token is followed by the next. None may come before two."""
    assert len(set(tokens[:-1])) == len(tokens) - 1
    table = np.full((SIZE, SIZE), NEVER)
    table[tokens[:-1], tokens[1:]] = 0
    return table


def independent(probabilities: Mapping[int, float]) -> np.ndarray:
    """The table under which every token is drawn from one distribution."""
    table = np.full((SIZE, SIZE), NEVER)
    table[:, list(probabilities)] = np.log(list(probabilities.values()))
    return table
