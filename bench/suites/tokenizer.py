"""How the time to encode grows with the text, and how it compares with Hugging Face's library."""

import random
import string
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import anekit
from bench.contender import BenchError
from bench.language_models import LANGUAGE_MODELS
from bench.report import GROWTH_TARGET, Options, Table, milliseconds, verdict
from bench.suites.scaling import GROWTH

MEGABYTE = 1_000_000


def prose(words: list[str]) -> str:
    """Words of the vocabulary, the early ones more often, and now and then one that is not."""
    rng = random.Random(0)
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chosen = rng.choices(words, weights, k=MEGABYTE // 2)
    text = " ".join(word[::-1] if rng.random() < 0.1 else word for word in chosen)
    return text[:MEGABYTE]


def texts(vocabulary: dict[str, int]) -> dict[str, str]:
    """Each is a megabyte of UTF-8."""
    names = sorted(vocabulary, key=vocabulary.__getitem__)
    words = [name[1:] for name in names if name[0] == "Ġ" and name[1:].isascii() and name[1:]]
    return {
        "words": prose(words),
        "one word": "".join(random.Random(0).choices(string.ascii_lowercase, k=MEGABYTE)),
        "spaces": " " * MEGABYTE,
    }


def best_seconds(work: Callable[[], object], options: Options) -> float:
    times = []
    for _ in range(options.rounds):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(table: Table, name: str, ours: "anekit.Tokenizer", peer: Any, options: Options) -> None:
    for kind, text in texts(peer.get_vocab()).items():
        if len(ours.encode(text)) != len(peer.encode_batch_fast([text])[0]):
            raise BenchError(f"{name} and its peer disagree on {kind}")
        short, long = (best_seconds(partial(ours.encode, text * n), options) for n in (1, GROWTH))
        table.row(
            f"{name}, {kind}",
            milliseconds(best_seconds(partial(peer.encode_batch_fast, [text]), options)),
            milliseconds(short),
            milliseconds(long),
            f"{long / short:.1f}x",
            f"{GROWTH_TARGET}x",
            verdict(long / short <= GROWTH_TARGET),
        )


def run(options: Options) -> None:
    import tokenizers

    table = Table(
        "Tokenizers, in ms of CPU. The peer is Hugging Face's library, loading or on 1 MB.",
        ["text".ljust(20), "    peer", "    1 MB", "   10 MB", " ratio", "at most", " " * 6],
    )
    for name, model in LANGUAGE_MODELS.items():
        if not model.is_ready():
            model.make()
        path = model.folder / "tokenizer.json"
        load_peer = partial(tokenizers.Tokenizer.from_file, str(path))
        table.row(
            f"{name}, loading",
            milliseconds(best_seconds(load_peer, options)),
            milliseconds(best_seconds(partial(anekit.Tokenizer, path), options)),
        )
        measure(table, name, anekit.Tokenizer(path), load_peer(), options)
