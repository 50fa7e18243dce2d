"""Writes a Hugging Face folder as GGUF, by llama.cpp's conventions, with the `gguf` package."""

import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.torch import load_file

Config = dict[str, Any]

# Turns a matrix into the array that the file holds, and its type.
Encoder = Callable[[np.ndarray], tuple[np.ndarray, Any]]

ARCHITECTURES = {name: arch for arch, name in gguf.MODEL_ARCH_NAMES.items()}
GPT2_TRANSPOSED = ("c_attn.weight", "c_proj.weight", "c_fc.weight")
GPT2_MASKS = (".attn.bias", ".attn.masked_bias")


def encoder(type_name: str) -> Encoder:
    """For a type that the package can write. Rows that are not whole blocks stay in F16."""
    wanted = gguf.GGMLQuantizationType[type_name]
    block_size, _ = gguf.GGML_QUANT_SIZES[wanted]

    def encode(matrix: np.ndarray) -> tuple[np.ndarray, Any]:
        kind = wanted if matrix.shape[1] % block_size == 0 else gguf.GGMLQuantizationType.F16
        return gguf.quantize(matrix, kind), kind

    return encode


def head_size(config: Config) -> int:
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def add_gpt2_settings(writer: Any, config: Config) -> None:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])


def add_llama_settings(writer: Any, config: Config) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    if config.get("head_dim"):
        writer.add_key_length(config["head_dim"])
        writer.add_value_length(config["head_dim"])
    if config["model_type"] == "llama":
        writer.add_vocab_size(config["vocab_size"])
        writer.add_rope_dimension_count(head_size(config))


def llama3_divisors(config: Config) -> np.ndarray:
    """What each rotary frequency is divided by: 1 for the fast ones, the factor for the slow."""
    scaling = config["rope_scaling"]
    size = head_size(config)
    frequencies = float(config["rope_theta"]) ** (-np.arange(0, size, 2) / size)
    turns = scaling["original_max_position_embeddings"] * frequencies / (2 * math.pi)
    kept = np.interp(turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / scaling["factor"])).astype(np.float32)


def add_rope_scaling(writer: Any, config: Config) -> None:
    scaling = config.get("rope_scaling") or {}
    kind = scaling.get("rope_type")
    if kind == "llama3":
        writer.add_tensor("rope_freqs.weight", llama3_divisors(config))
    elif kind is not None:
        writer.add_rope_scaling_type(gguf.RopeScalingType(kind))
        writer.add_rope_scaling_factor(scaling["factor"])
        if "original_max_position_embeddings" in scaling:
            writer.add_rope_scaling_orig_ctx_len(scaling["original_max_position_embeddings"])


def add_tokenizer(writer: Any, folder: Path, config: Config, splitter: str) -> None:
    """Byte-level BPE. `splitter` is llama.cpp's name for the pattern that cuts text into words."""
    source = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{index}]" for index in range(config["vocab_size"])]
    types = [gguf.TokenType.UNUSED] * len(tokens)
    for piece, index in source["model"]["vocab"].items():
        tokens[index] = piece
        types[index] = gguf.TokenType.NORMAL
    for added in source["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"]
        types[added["id"]] = kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(types)
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def pair_neighbours(rows: np.ndarray, size: int) -> np.ndarray:
    """Hugging Face rotates row i of a head with row i + size/2; GGUF's Llama rotates neighbours."""
    halves = rows.reshape(-1, 2, size // 2, *rows.shape[1:])
    return halves.swapaxes(1, 2).reshape(rows.shape)


def tensors(folder: Path, config: Config) -> Iterator[tuple[str, np.ndarray]]:
    """Under GGUF's names and in its layout, as fp32."""
    family = config["model_type"]
    layers = config.get("num_hidden_layers") or config["n_layer"]
    names = gguf.get_tensor_name_map(ARCHITECTURES[family], layers)
    for shard in sorted(folder.glob("*.safetensors")):
        for name, tensor in load_file(shard).items():
            array = tensor.float().numpy()
            if family == "gpt2" and name.endswith(GPT2_MASKS):
                continue
            if family == "gpt2" and name.endswith(GPT2_TRANSPOSED):
                array = array.T
            if family == "llama" and ("q_proj" in name or "k_proj" in name):
                array = pair_neighbours(array, head_size(config))
            new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
            yield new_name, np.ascontiguousarray(array)


def export_gguf(
    folder: Path,
    path: Path,
    encode: Encoder,
    splitter: str | None = None,
    edit: Callable[[Any], object] | None = None,
    tensors_per_shard: int = 0,
) -> Path:
    """With no `splitter` the file has no tokenizer. `edit` gets the writer before it writes.

    Returns the path of the first shard.
    """
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, config["model_type"], split_max_tensors=tensors_per_shard)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    if config["model_type"] == "gpt2":
        add_gpt2_settings(writer, config)
    else:
        add_llama_settings(writer, config)
        add_rope_scaling(writer, config)
    if splitter is None:
        writer.add_tokenizer_model("none")
    else:
        add_tokenizer(writer, folder, config, splitter)
    for name, array in tensors(folder, config):
        if array.ndim == 1 or name == "position_embd.weight":
            writer.add_tensor(name, array)
        else:
            data, kind = encode(array)
            writer.add_tensor(name, data, raw_dtype=kind)
    if edit is not None:
        edit(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return writer.format_shard_names(path)[0]
