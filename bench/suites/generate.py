"""Prefill, decode and peak memory for a language model, beside llama.cpp."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.contender import BenchError
from bench.language_models import SMOLLM2
from bench.llama_cpp import SETTINGS, LlamaCpp, Setting, find_programs
from bench.paths import BUILD, CLI
from bench.prepare import prepare
from bench.process import run_measured
from bench.report import Options, Table, verdict

PROMPT_TOKENS = 512
NEW_TOKENS = 128
TRIAL_TOKENS = 16  # decoded while llama.cpp's settings are chosen

# Ratios of tokens a second: prefill, then decode.
TARGETS = {"F16": (1.2, 1.1), "Q8_0": (1.0, 1.0)}
MEMORY_TARGET = 1.1

# A decoder this near the memory's bandwidth has no room for more, and need only draw level.
BANDWIDTH_SHARE = 0.9

# Its continuation is so sure that rounding cannot change it.
CHECK_PROMPT = "Monday, Tuesday, Wednesday,"
CHECK_TOKENS = 6


@dataclass(frozen=True)
class Reading:
    prefill: float
    decode: float
    memory: float


@dataclass(frozen=True)
class Choice:
    """llama.cpp's best setting for each measure."""

    prefill: Setting
    decode: Setting
    least_memory: int


def check_same_text(peer: LlamaCpp) -> list[str]:
    """Returns the features of llama.cpp's build."""
    theirs, features = peer.complete(CHECK_PROMPT, CHECK_TOKENS)
    options = ["-p", CHECK_PROMPT, "-n", CHECK_TOKENS, "--temperature", 0, "--engine", "cpu"]
    ours = run_measured(CLI, "generate", peer.model, *options).output.strip()
    if ours != theirs:
        raise BenchError(f"on {peer.model}, anekit wrote {ours!r} and llama.cpp {theirs!r}")
    return features


def choose_settings(peer: LlamaCpp) -> Choice:
    prefill = {setting: peer.prefill(setting, PROMPT_TOKENS) for setting in SETTINGS}
    decode = {setting: peer.decode(setting, PROMPT_TOKENS, TRIAL_TOKENS) for setting in SETTINGS}
    return Choice(
        max(SETTINGS, key=prefill.__getitem__),
        max(SETTINGS, key=decode.__getitem__),
        min(memory for _, memory in decode.values()),
    )


def read_theirs(peer: LlamaCpp, choice: Choice) -> Reading:
    prefill, _ = peer.prefill(choice.prefill, PROMPT_TOKENS)
    decode, memory = peer.decode(choice.decode, PROMPT_TOKENS, NEW_TOKENS)
    return Reading(prefill, decode, min(memory, choice.least_memory))


def read_ours(model: Path, threads: int) -> Reading:
    result = run_measured(BUILD / "bench_generate", model, threads, PROMPT_TOKENS, NEW_TOKENS)
    prefill, decode = map(float, result.output.split())
    return Reading(prefill, decode, result.peak_bytes)


def read_bandwidth(model: Path, threads: int) -> float:
    """Bytes a second, over as much memory as the model takes."""
    mebibytes = model.stat().st_size >> 20
    return float(run_measured(BUILD / "bench_bandwidth", threads, mebibytes).output) * 1e9


def middle(readings: list[Reading]) -> Reading:
    return Reading(
        median(reading.prefill for reading in readings),
        median(reading.decode for reading in readings),
        median(reading.memory for reading in readings),
    )


def race(peer: LlamaCpp, choice: Choice, rounds: int) -> tuple[Reading, Reading, float]:
    """The medians of anekit and llama.cpp, and the best bandwidth: a low one would flatter."""
    ours: list[Reading] = []
    theirs: list[Reading] = []
    bandwidth = 0.0
    for turn in range(rounds):
        if turn % 2 == 0:
            ours.append(read_ours(peer.model, peer.threads))
        theirs.append(read_theirs(peer, choice))
        if turn % 2 == 1:
            ours.append(read_ours(peer.model, peer.threads))
        bandwidth = max(bandwidth, read_bandwidth(peer.model, peer.threads))
    return middle(ours), middle(theirs), bandwidth


def compare(ours: float, theirs: float, target: float, at_most: bool = False) -> list[str]:
    ratio = ours / theirs
    met = ratio <= target if at_most else ratio >= target
    return [f"{ours:.1f}", f"{theirs:.1f}", f"{ratio:.2f}x", f"{target:.2f}x", verdict(met)]


def report(type_name: str, peer: LlamaCpp, rounds: int) -> None:
    features = check_same_text(peer)
    choice = choose_settings(peer)
    ours, theirs, bandwidth = race(peer, choice, rounds)
    share = ours.decode * peer.model.stat().st_size / bandwidth
    prefill_target, decode_target = TARGETS[type_name]
    if share >= BANDWIDTH_SHARE:
        decode_target = 1.0
    table = Table(
        f"{SMOLLM2.repository} as {type_name}: {PROMPT_TOKENS} prompt tokens, then {NEW_TOKENS} "
        f"new ones. llama.cpp is built with {' '.join(features)}.",
        ["measure".ljust(18), "  anekit", "llama.cpp", " ratio", "target", " " * 6, "at".rjust(13)],
    )
    prefill = compare(ours.prefill, theirs.prefill, prefill_target)
    decode = compare(ours.decode, theirs.decode, decode_target)
    memory = compare(ours.memory / 2**20, theirs.memory / 2**20, MEMORY_TARGET, at_most=True)
    table.row("prefill, tokens/s", *prefill, str(choice.prefill))
    table.row("decode, tokens/s", *decode, str(choice.decode))
    table.row("peak memory, MiB", *memory)
    print(f"Decoding reads weights at {share:.0%} of the memory's {bandwidth / 1e9:.1f} GB/s.")


def run(options: Options) -> None:
    prepare([SMOLLM2.name])
    programs = find_programs()
    for type_name in TARGETS:
        peer = LlamaCpp(programs, SMOLLM2.gguf(type_name), options.threads)
        report(type_name, peer, options.rounds)
