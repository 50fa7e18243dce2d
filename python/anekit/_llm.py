"""Text from language models."""

import threading
from collections.abc import Mapping, Sequence
from ctypes import (
    POINTER,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
    pointer,
)
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypedDict

from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    PathLike,
    encode,
    encode_path,
    fallible,
    function,
    listed,
    real,
    struct,
    whole,
)
from anekit._records import Size, c_type_of, from_struct, record
from anekit._stream import Generation, Job, Stream, TokenCallback
from anekit._tokenizer import ModelTokenizer, Tokenizer, token_array
from anekit.errors import Error, InvalidArgumentError

if TYPE_CHECKING:
    from typing_extensions import Unpack

Prompt = str | Sequence[int] | Sequence[Mapping[str, str]]


class Sampling(TypedDict, total=False):
    """The options of `LanguageModel.stream`."""

    max_tokens: int
    temperature: float
    top_k: int
    top_p: float
    seed: int
    stop: str | Sequence[str | int]
    ignore_stop: bool


@record("anekit_llm_info")
@dataclass(frozen=True)
class _Info:
    architecture: str
    prefill_engine: str
    vocabulary: Size
    context: Size
    position: Size
    ane_tokens: Size
    flops: float
    ane_flops: float
    compile_seconds: float


@record("anekit_generation")
@dataclass(frozen=True)
class _Totals:
    stop_reason: str
    token_count: Size
    decode_steps: Size
    prefill_seconds: float
    decode_seconds: float
    after_prefill: _Info


CLlmOptions = struct(
    "anekit_llm_options",
    engine=c_char_p,
    chip=c_char_p,
    threads=c_int,
    context=c_size_t,
    int8_weights=c_bool,
)
CGenerateOptions = struct(
    "anekit_generate_options",
    max_tokens=c_size_t,
    temperature=c_double,
    top_k=c_size_t,
    top_p=c_double,
    seed=c_uint64,
    stop_tokens=POINTER(c_int32),
    stop_token_count=c_size_t,
    ignore_model_stops=c_bool,
    starts_text=c_bool,
    prompt_logits=POINTER(c_float),
    callback=TokenCallback,
    user=c_void_p,
    interrupt=POINTER(c_int),
)

_load = fallible("anekit_llm_load", c_char_p, POINTER(CLlmOptions), OUT_HANDLE)
_free = function("anekit_llm_free", None, HANDLE)
_describe = function("anekit_llm_describe", c_type_of(_Info), HANDLE)
_reset = function("anekit_llm_reset", None, HANDLE)
_generate = fallible(
    "anekit_generate",
    HANDLE,
    HANDLE,
    POINTER(c_int32),
    c_size_t,
    POINTER(CGenerateOptions),
    POINTER(c_type_of(_Totals)),
)


def _rate(count: int, seconds: float) -> float:
    return count / seconds if seconds > 0 else 0.0


class LanguageModel:
    """From a Hugging Face folder, a GGUF file or a llama2.c checkpoint.

    `engine` reads the prompt, and new tokens are made on `cpu`. `context` is the most tokens to
    hold. Each generation starts afresh, and those of several threads take turns.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        tokenizer: Tokenizer | PathLike | None = None,
        engine: str = "auto",
        chip: str | None = None,
        threads: int = 0,
        context: int = 0,
        int8_weights: bool = False,
    ) -> None:
        options = CLlmOptions(
            engine=encode(engine),
            chip=encode(chip),
            threads=whole("threads", threads),
            context=whole("context", context),
            int8_weights=int8_weights,
        )
        self._handle: Handle | None = Handle(_load, _free, encode_path(path), options)
        self._lock = threading.Lock()
        info = from_struct(_Info, _describe(self._handle))
        self.architecture: str = info.architecture
        self.vocabulary: int = info.vocabulary
        self.context: int = info.context

        self._tokenizer: Tokenizer | Error
        if tokenizer is not None:
            self._tokenizer = (
                tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer(tokenizer)
            )
            return
        try:
            self._tokenizer = ModelTokenizer(path)
        except Error as error:  # a prompt of tokens needs none
            self._tokenizer = error.with_traceback(None)

    @property
    def tokenizer(self) -> Tokenizer:
        if isinstance(self._tokenizer, Error):
            raise type(self._tokenizer)(f"{self._tokenizer}; name one with tokenizer=")
        return self._tokenizer

    def _encode(self, prompt: Any) -> tuple[Sequence[int], bool]:
        """The tokens, and whether what follows them is the start of a text."""
        if isinstance(prompt, str):
            tokens = self.tokenizer.encode(prompt)
            starts = [each for each in (self.tokenizer.bos, self.tokenizer.eos) if each is not None]
            return tokens or starts[:1], prompt == ""
        items = listed("a prompt that is not a str", prompt)
        if items and isinstance(items[0], Mapping):
            return self.tokenizer.encode_chat(items), True
        return items, False

    def _run(self, llm: Handle, prompt: Any, options: Any, job: Job) -> Generation:
        tokenizer = self._tokenizer._handle if isinstance(self._tokenizer, Tokenizer) else None
        c_totals = c_type_of(_Totals)()
        options.callback = TokenCallback(job.take_token)
        options.interrupt = pointer(job.interrupt)
        with self._lock:
            _reset(llm)
            _generate(llm, tokenizer, prompt, len(prompt), options, c_totals)
            totals = from_struct(_Totals, c_totals)
        prefill = totals.after_prefill
        return Generation(
            text="".join(job.texts),
            tokens=tuple(job.tokens),
            prompt_tokens=len(prompt),
            stop_reason=totals.stop_reason,
            prefill_engine=prefill.prefill_engine if prefill.ane_tokens > 0 else "cpu",
            prefill_tokens_per_s=_rate(prefill.position, totals.prefill_seconds),
            decode_tokens_per_s=_rate(totals.decode_steps, totals.decode_seconds),
        )

    def stream(
        self,
        prompt: Prompt = "",
        *,
        max_tokens: int = 256,
        temperature: float = 0.8,
        top_k: int = 0,
        top_p: float = 0.95,
        seed: int = 0,
        stop: str | Sequence[str | int] = (),
        ignore_stop: bool = False,
    ) -> Stream:
        """Continues a text or a list of tokens, or answers a list of chat messages, piece by piece.

        Temperature 0 always takes the likeliest token. `stop` adds tokens, by their text or number,
        to the model's own stop tokens, and `ignore_stop` goes on past the model's own.
        """
        llm = self._handle
        if llm is None:
            raise InvalidArgumentError("the model is closed")
        tokens, starts_text = self._encode(prompt)
        stop_tokens = token_array(
            self.tokenizer.token(each) if isinstance(each, str) else each
            for each in ([stop] if isinstance(stop, str) else listed("stop", stop))
        )
        options = CGenerateOptions(
            max_tokens=whole("max_tokens", max_tokens),
            temperature=real("temperature", temperature),
            top_k=whole("top_k", top_k),
            top_p=real("top_p", top_p),
            seed=whole("seed", seed, 64),
            stop_tokens=stop_tokens,
            stop_token_count=len(stop_tokens),
            ignore_model_stops=ignore_stop,
            starts_text=starts_text,
        )
        return Stream(Job(partial(self._run, llm, token_array(tokens), options)))

    def generate(self, prompt: Prompt = "", **sampling: "Unpack[Sampling]") -> Generation:
        """The whole of what `stream` gives."""
        with self.stream(prompt, **sampling) as stream:
            return stream.result()

    def close(self) -> None:
        """Frees the model, as soon as any generation in progress has ended."""
        self._handle = None

    def __enter__(self) -> "LanguageModel":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def generate(
    model: PathLike,
    prompt: Prompt = "",
    *,
    tokenizer: Tokenizer | PathLike | None = None,
    engine: str = "auto",
    threads: int = 0,
    **sampling: "Unpack[Sampling]",
) -> Generation:
    """Loads a model for one generation. For several, or for a stream, keep a `LanguageModel`."""
    with LanguageModel(model, tokenizer=tokenizer, engine=engine, threads=threads) as loaded:
        return loaded.generate(prompt, **sampling)
