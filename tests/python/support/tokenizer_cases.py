"""Seeded strings, and small tokenizers trained in the configurations that models publish."""

import functools
import json
import random
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

from support.cli import Cli

WORD_LIST = (
    "the of and that token tokens tokenizer engine Neural ENGINE banana mississippi aaa abab "
    "it's IT'S we'll THEY'RE I'd don't I'M you've 'ſ ''s naïve Straße Ελλάδα привет мир 你好 世界 "
    "こんにちは カタカナ 한국어 مرحبا שלום नमस्ते क़लम สวัสดี 0 7 42 2024 3.14159 1,000,000 ٣٤٥ ½ Ⅷ x² "
    "f(x){return;} a_b-c https://example.org/?q=1 ... !!! --> ### ▁ ▁▁x Ġ Ċ <0x41> < |> <| </s "
    "ﬁn ＡＢ ㎒ \u212b \u2126 e\u0301 a\u0323\u0302 o\u0302\u0323 \u0301 \u1100\u1161\u11a8 "
    "가\u11a7 😀 👍🏽 👩\u200d💻 🇯🇵 ❤\ufe0f 1\ufe0f\u20e3 Ⓐ \ufeff \u200b \ufffd "
    "\x00 \x04 \x7f \xad"
)
WORDS = WORD_LIST.split(" ")
SPACES = [*" " * 12, *"\n\n\t\r\v\f\x1c\x85\xa0\u180e\u2003\u2028\u3000", "\r\n", "  ", " \n "]

# Unicode 3.2's letters, whose properties every library in the comparison agrees on, and emoji.
CHARACTERS = [
    *(chr(code) for code in range(0x3400) if unicodedata.ucd_3_2_0.category(chr(code)) != "Cn"),
    *map(chr, [*range(0x4E00, 0x5000), *range(0xAC00, 0xAE00), *range(0x1F300, 0x1F650)]),
]

ADDED = [
    AddedToken("<|im_start|>", special=True, normalized=False),
    AddedToken("<|im_end|>", special=True, normalized=False),
    AddedToken("<|im", normalized=False),
    AddedToken("<think>", normalized=False),
]
FLAGGED = [
    AddedToken("<mask>", lstrip=True, special=True, normalized=False),
    AddedToken("<|user|>", rstrip=True, special=True, normalized=False),
    AddedToken("<both>", lstrip=True, rstrip=True, normalized=True),
    AddedToken("solo", single_word=True, normalized=False),
    AddedToken("cafe\u0301 noir", normalized=True),
    AddedToken("\t\t", normalized=True),
]
NAMES = ["<s>", "</s>", "<unk>", "<|endoftext|>", *(token.content for token in ADDED + FLAGGED)]

SIGN = "▁"
RESERVED_NAMES = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_WORDS = LLAMA3_WORDS.replace("{1,3}", "")


def fragment(rng: random.Random) -> str:
    draw = rng.random()
    if draw < 0.45:
        return rng.choice(WORDS)
    if draw < 0.75:
        return rng.choice(SPACES)
    if draw < 0.82:
        return rng.choice(NAMES)
    if draw < 0.995:
        return "".join(rng.choices(CHARACTERS, k=rng.randint(1, 3)))
    return rng.choice(WORDS + SPACES) * rng.randint(2, 150)


@functools.cache
def strings(count: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return ["".join(fragment(rng) for _ in range(rng.randint(0, 16))) for _ in range(count)]


def train(tokenizer: Tokenizer, **options: Any) -> dict[str, Any]:
    trainer = trainers.BpeTrainer(vocab_size=1500, show_progress=False, **options)
    tokenizer.train_from_iterator(strings(1500, seed=1), trainer)
    return json.loads(tokenizer.to_str())["model"]


def merges_by_every_split(vocabulary: dict[str, int]) -> list[tuple[str, str]]:
    """As the converters from SentencePiece and tiktoken write them: many merges to a token."""
    return [
        (name[:cut], name[cut:])
        for name in sorted(vocabulary, key=vocabulary.__getitem__)
        for cut in range(1, len(name))
        if name[:cut] in vocabulary and name[cut:] in vocabulary
    ]


def with_bos(tokenizer: Tokenizer) -> Any:
    bos = [("<s>", tokenizer.token_to_id("<s>"))]
    return processors.TemplateProcessing(single="<s> $A", special_tokens=bos)


@functools.cache
def sentencepiece_names() -> list[str]:
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre.Metaspace()
    learnt = train(learner, limit_alphabet=200)["vocab"]
    # SentencePiece never learns a piece with NUL in it.
    words = [name for name in sorted(learnt, key=learnt.get) if "\0" not in name]
    names = [*RESERVED_NAMES, *words, SIGN * 2, SIGN * 4, SIGN * 3, SIGN * 8]
    return list(dict.fromkeys(names))


def sentencepiece(byte_fallback: bool = True, fuse_unk: bool = True) -> Tokenizer:
    """Llama 2's form."""
    vocabulary = {name: index for index, name in enumerate(sentencepiece_names())}
    # Nor does it merge text into the name of a byte or of a special token.
    merges = [
        pair for pair in merges_by_every_split(vocabulary) if "".join(pair) not in RESERVED_NAMES
    ]
    tokenizer = Tokenizer(
        models.BPE(
            vocabulary, merges, unk_token="<unk>", fuse_unk=fuse_unk, byte_fallback=byte_fallback
        )
    )
    tokenizer.normalizer = norm.Sequence([norm.Prepend(SIGN), norm.Replace(" ", SIGN)])
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace(SIGN, " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1, 0),
        ]
    )
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = with_bos(tokenizer)
    return tokenizer


def metaspace(scheme: str, split: bool, byte_fallback: bool = True) -> Tokenizer:
    """Mistral's form, and with no byte fallback the library's own."""
    tokenizer = sentencepiece(byte_fallback, fuse_unk=scheme != "never")
    tokenizer.normalizer = norm.Sequence([])
    tokenizer.pre_tokenizer = pre.Metaspace(prepend_scheme=scheme, split=split)
    if not byte_fallback:
        tokenizer.decoder = decoders.Metaspace(prepend_scheme=scheme)
    return tokenizer


@functools.cache
def byte_level_model() -> dict[str, Any]:
    """Trained with no split, so that a wrong split changes the tokens."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre.ByteLevel(add_prefix_space=False, use_regex=False)
    return train(learner, initial_alphabet=pre.ByteLevel.alphabet(), max_token_length=24)


def byte_level(*steps: Any, normalizer: Any = None, ignore_merges: bool = False) -> Tokenizer:
    vocabulary = dict(byte_level_model()["vocab"])
    merges = [tuple(pair) for pair in byte_level_model()["merges"]]
    if ignore_merges:
        # Without some of the merges, those words are reached only as a whole.
        merges = [pair for index, pair in enumerate(merges_by_every_split(vocabulary)) if index % 7]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=ignore_merges))
    if normalizer is not None:
        tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.Sequence(list(steps))
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<s>", "</s>"])
    return tokenizer


def split_by(split: Any, **options: Any) -> Tokenizer:
    return byte_level(split, pre.ByteLevel(add_prefix_space=False, use_regex=False), **options)


def llama3() -> Tokenizer:
    tokenizer = split_by(pre.Split(Regex(LLAMA3_WORDS), "isolated"), ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), with_bos(tokenizer)])
    return tokenizer


def roberta() -> Tokenizer:
    tokenizer = byte_level(pre.ByteLevel(add_prefix_space=True))
    sep, cls = ((name, tokenizer.token_to_id(name)) for name in ("</s>", "<s>"))
    tokenizer.post_processor = processors.RobertaProcessing(sep, cls)
    return tokenizer


FAMILIES = {
    "llama2": sentencepiece,
    "mistral": lambda: metaspace("first", split=False),
    "metaspace-always": lambda: metaspace("always", split=True, byte_fallback=False),
    "metaspace-never": lambda: metaspace("never", split=True, byte_fallback=False),
    "gpt2": lambda: byte_level(pre.ByteLevel(add_prefix_space=False)),
    "smollm": lambda: byte_level(pre.Digits(True), pre.ByteLevel(add_prefix_space=False)),
    "llama3": llama3,
    "qwen": lambda: split_by(pre.Split(Regex(QWEN_WORDS), "isolated"), normalizer=norm.NFC()),
    "roberta": roberta,
}


def save(tokenizer: Tokenizer, folder: Path) -> Path:
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


def convert(anekit: Cli, path: Path, items: Sequence[Any], *flags: str) -> list[Any]:
    """Encodes each string, or with --decode decodes each list of ids."""
    lines = "".join(json.dumps(item) + "\n" for item in items)
    output = anekit("tokenize", path, "--jsonl", "-f", "-", *flags, input=lines).stdout
    return [json.loads(line) for line in output.split("\n")[:-1]]


def assert_converts(
    anekit: Cli, path: Path, items: Sequence[Any], expected: Sequence[Any], *flags: str
) -> None:
    results = convert(anekit, path, items, *flags)
    wrong = [row for row in zip(items, results, expected, strict=True) if row[1] != row[2]]
    if wrong:
        item, result, wanted = min(wrong, key=lambda row: len(row[0]))
        raise AssertionError(f"{len(wrong)} differ; {item!a} gives {result!a}, not {wanted!a}")
