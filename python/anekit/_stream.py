"""One call of anekit_generate, as an iterator over its text.

The call runs on a thread of its own. Python delivers signals only to the main thread, and only
between its own instructions, so this is what lets Ctrl-C stop a long prompt.
"""

import ctypes
import queue
import threading
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char, c_int, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

from anekit.errors import InvalidArgumentError

TokenCallback = CFUNCTYPE(c_bool, c_void_p, c_int32, POINTER(c_char), c_size_t)


@dataclass(frozen=True)
class Generation:
    """What a language model made of a prompt."""

    text: str  # without the prompt; empty if there is no tokenizer
    tokens: tuple[int, ...]  # without a stop token
    prompt_tokens: int
    stop_reason: str  # "length", "stop", "context" or "interrupted"
    prefill_engine: str
    prefill_tokens_per_s: float
    decode_tokens_per_s: float


class Job:
    """What the generating thread shares with the reader."""

    def __init__(self, work: Callable[["Job"], Generation]) -> None:
        self.interrupt = c_int(0)
        self.tokens: list[int] = []
        self.texts: list[str] = []
        self.pieces: queue.SimpleQueue[str | None] = queue.SimpleQueue()  # None ends them
        self.outcome: Generation | Exception | None = None
        self._serves_main_thread = threading.current_thread() is threading.main_thread()
        self.thread = threading.Thread(target=self._run, args=(work,), name="anekit-generate")

    def _run(self, work: Callable[["Job"], Generation]) -> None:
        try:
            self.outcome = work(self)
        except Exception as error:
            self.outcome = error
        finally:
            self.pieces.put(None)

    def take_token(self, _user: object, token: int, text: Any, size: int) -> bool:
        if token >= 0:
            self.tokens.append(token)
        if size > 0:
            self.texts.append(ctypes.string_at(text, size).decode(errors="replace"))
            self.pieces.put(self.texts[-1])
        # A stream that was left unread must not hold up the end of the program.
        return not self._serves_main_thread or threading.main_thread().is_alive()


class Stream(Iterator[str]):
    """Made by `LanguageModel.stream`. Closing or dropping it stops the model."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._has_ended = False
        job.thread.start()

    def __next__(self) -> str:
        if self._has_ended:
            raise StopIteration
        try:
            piece = self._job.pieces.get()
        except BaseException:
            self.close()
            raise
        if piece is not None:
            return piece
        self.close()
        if isinstance(self._job.outcome, Exception):
            raise self._job.outcome
        raise StopIteration

    def result(self) -> Generation:
        """Waits for the end. After `close`, it holds what had been made by then."""
        for _ in self:
            pass
        self._job.thread.join()
        outcome = self._job.outcome
        if not isinstance(outcome, Generation):
            raise outcome or InvalidArgumentError("the stream has no result")
        return outcome

    def close(self) -> None:
        self._has_ended = True
        self._job.interrupt.value = 1
        self._job.thread.join()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._job.interrupt.value = 1
