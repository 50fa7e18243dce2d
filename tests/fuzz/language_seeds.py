"""Seeds for the readers of language models and tokenizers. The harness adds the weights."""

import io
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np

from tests.fuzz.parts import Seeds, as_bytes, join

TEXT = "<s>It's a ab  café 12\n<|im_start|>aab👍"
SIGN = "▁"
NAMES = ["<unk>", "<s>", "</s>", "<0x0A>", "a", "b", "ab", SIGN, f"{SIGN}a", "Ġ", "Ġa", "1"]
MERGES = ["a b", f"{SIGN} a", "Ġ a"]
ADDED = ["<|im_start|>", "<|im_end|>"]
VOCABULARY = 16
WIDTH = 8

Shapes = dict[str, tuple[int, ...]]


def tokenizer_json(model: Mapping[str, Any], **stages: Any) -> dict[str, Any]:
    flags = {"special": True, "lstrip": True, "single_word": False, "normalized": False}
    added = [{"id": len(NAMES) + i, "content": name, **flags} for i, name in enumerate(ADDED)]
    vocabulary = {name: token for token, name in enumerate(NAMES)}
    bpe = {"type": "BPE", "vocab": vocabulary, "merges": MERGES, **model}
    return {"added_tokens": added, **stages, "model": bpe}


def sequence(key: str, *steps: Any) -> dict[str, Any]:
    return {"type": "Sequence", key: steps}


def replace(old: str, new: str) -> dict[str, Any]:
    return {"type": "Replace", "pattern": {"String": old}, "content": new}


BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": True, "use_regex": True}
METASPACE = {"type": "Metaspace", "replacement": SIGN, "prepend_scheme": "first", "split": True}
TOKENIZERS = {
    "byte-level": tokenizer_json(
        {"ignore_merges": True},
        normalizer={"type": "NFC"},
        pre_tokenizer=sequence(
            "pretokenizers",
            {"type": "Split", "pattern": {"Regex": r" ?\p{L}+|\s+(?!\S)"}, "behavior": "Isolated"},
            {"type": "Digits", "individual_digits": True},
            BYTE_LEVEL,
        ),
        post_processor={"type": "RobertaProcessing", "sep": ["</s>", 2], "cls": ["<s>", 1]},
        decoder=BYTE_LEVEL,
    ),
    "sentencepiece": tokenizer_json(
        {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True},
        normalizer=sequence(
            "normalizers", {"type": "Prepend", "prepend": SIGN}, replace(" ", SIGN)
        ),
        post_processor={
            "type": "TemplateProcessing",
            "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
            "special_tokens": {"<s>": {"ids": [1]}},
        },
        decoder=sequence(
            "decoders",
            replace(SIGN, " "),
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ),
    ),
    "metaspace": tokenizer_json(
        {"unk_token": "<unk>", "merges": [merge.split() for merge in MERGES]},
        pre_tokenizer=METASPACE,
        decoder=METASPACE,
    ),
}


def tokenizer() -> Seeds:
    settings = {"tokenizer_class": "LlamaTokenizer", "add_bos_token": True, "bos_token": "<s>"}
    names = [*NAMES[:3], *[""] * 256, "a", "b", "ab", " ", " a"]
    records = (struct.pack("<fI", -i, len(name)) + name.encode() for i, name in enumerate(names))
    return {
        **{name: join(TEXT, json, settings) for name, json in TOKENIZERS.items()},
        "llama2c": join(TEXT, struct.pack("<I", 5) + b"".join(records)),
    }


def llama2c() -> Seeds:
    sizes = (WIDTH, 12, 2, 2, 1)
    return {
        "tied": struct.pack("<7i", *sizes, VOCABULARY, 8),
        "untied": struct.pack("<7i", *sizes, -VOCABULARY, 8),
        "version-1": struct.pack("<10i", 0x616B3432, 1, *sizes, VOCABULARY, 8, 1),
    }


def safetensors_header(shapes: Shapes, dtype: str) -> dict[str, Any]:
    size = 4 if dtype == "F32" else 2
    return {
        name: {"dtype": dtype, "shape": shape, "data_offsets": [0, size * math.prod(shape)]}
        for name, shape in shapes.items()
    }


def llama_shapes() -> Shapes:
    matrices = [f"self_attn.{part}_proj" for part in "qkvo"]
    matrices += [f"mlp.{part}_proj" for part in ("gate", "up", "down")]
    norms = ["input_layernorm", "post_attention_layernorm"]
    return {
        "embed_tokens.weight": (VOCABULARY, WIDTH),
        "norm.weight": (WIDTH,),
        **{f"layers.0.{name}.weight": (WIDTH, WIDTH) for name in matrices},
        **{f"layers.0.{name}.weight": (WIDTH,) for name in norms},
    }


def gpt2_shapes() -> Shapes:
    biased: Shapes = {"h.0.attn.c_attn": (WIDTH, 3 * WIDTH)}
    biased |= {f"h.0.{name}": (WIDTH, WIDTH) for name in ("attn.c_proj", "mlp.c_fc", "mlp.c_proj")}
    biased |= dict.fromkeys(("ln_f", "h.0.ln_1", "h.0.ln_2"), (WIDTH,))
    return {
        "wte.weight": (VOCABULARY, WIDTH),
        "wpe.weight": (8, WIDTH),
        **{f"{name}.weight": shape for name, shape in biased.items()},
        **{f"{name}.bias": shape[-1:] for name, shape in biased.items()},
    }


LLAMA_CONFIG = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "max_position_embeddings": 8,
    "tie_word_embeddings": True,
    "eos_token_id": [2],
}


def safetensors() -> Seeds:
    scaling = {"factor": 2.0, "original_max_position_embeddings": 4}
    yarn = {**LLAMA_CONFIG, "rope_scaling": {"type": "yarn", **scaling}}
    llama3 = {**LLAMA_CONFIG, "rope_scaling": {"rope_type": "llama3", **scaling}}
    gpt2 = {"model_type": "gpt2", "vocab_size": VOCABULARY, "n_embd": WIDTH, "n_inner": WIDTH}
    gpt2 |= {"n_layer": 1, "n_head": 2, "n_positions": 8}
    index = {"weight_map": {"norm.weight": "shard"}}
    return {
        "llama": join(yarn, safetensors_header(llama_shapes(), "F32"), TOKENIZERS["byte-level"]),
        "sharded": join(llama3, safetensors_header(llama_shapes(), "BF16"), "", index),
        "gpt2": join(gpt2, safetensors_header(gpt2_shapes(), "F16")),
    }


def gguf_value(value: Any) -> tuple[int, bytes]:
    """The code of its type, and its bytes."""
    if isinstance(value, list):
        codes, items = zip(*map(gguf_value, value), strict=True)
        return 9, struct.pack("<IQ", codes[0], len(value)) + b"".join(items)
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    code, letter = {int: (4, "I"), float: (6, "f"), bool: (7, "?")}[type(value)]
    return code, struct.pack("<" + letter, value)


def gguf_header(entries: Mapping[str, Any], shapes: Shapes, matrix_type: int = 0) -> bytes:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(entries))
    for key, value in entries.items():
        code, data = gguf_value(value)
        header += gguf_value(key)[1] + struct.pack("<I", code) + data
    for name, shape in shapes.items():
        kind = matrix_type if len(shape) == 2 else 0
        record = struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape[::-1], kind, 0)
        header += gguf_value(f"{name}.weight")[1] + record
    return header


def gguf_model(width: int, matrix_type: int, vocabulary: Mapping[str, Any]) -> bytes:
    sizes = {"embedding_length": width, "feed_forward_length": width, "block_count": 1}
    sizes |= {"attention.head_count": 2, "context_length": 8}
    entries = {"general.architecture": "llama", "llama.rope.freq_base": 100.0, **vocabulary}
    entries |= {f"llama.{key}": size for key, size in sizes.items()}
    matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    shapes: Shapes = {"token_embd": (VOCABULARY, width), "rope_freqs": (width // 4,)}
    shapes |= dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), (width,))
    shapes |= {f"blk.0.{name}": (width, width) for name in matrices}
    return join(gguf_header(entries, shapes, matrix_type), TEXT)


def gguf() -> Seeds:
    def keys(**values: Any) -> dict[str, Any]:
        values |= {"tokens": NAMES + ADDED, "token_type": [2, 3, 3, 6, *[1] * 8, 3, 4]}
        return {f"tokenizer.ggml.{key}": value for key, value in values.items()}

    scored = keys(model="llama", scores=[-0.5 * rank for rank in range(len(NAMES + ADDED))])
    merged = keys(model="gpt2", pre="qwen2", merges=MERGES, eos_token_id=2, add_eos_token=True)
    return {
        "f32": gguf_model(WIDTH, 0, scored),
        "q8_0": gguf_model(32, 8, {}),
        "q4_0": gguf_model(32, 2, {}),
        "q4_k": gguf_model(256, 12, {}),
        "vocabulary": join(gguf_header(merged, {}), TEXT),
        "bare": gguf_header(scored, {}),
    }


def data() -> Seeds:
    tokens = np.arange(40, dtype="<u2") % VOCABULARY
    array = io.BytesIO()
    np.save(array, tokens.astype(">i4"))
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "ab b"}]
    examples = [{"text": "a b"}, {"prompt": "a", "completion": "b"}, {"messages": turns}]
    return {
        "text": TEXT.replace("\n", "\r\n").encode(),
        "examples": b"\n".join(map(as_bytes, examples)),
        "bare": tokens.tobytes(),
        "npy": array.getvalue(),
        "llm.c": struct.pack("<3i1012x", 20240520, 1, tokens.size) + tokens.tobytes(),
    }
