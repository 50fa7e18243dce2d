"""Text to tokens and back."""

from collections.abc import Iterable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_uint
from typing import Any

from anekit._arrays import CArray, copy_vector, free_array
from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    PathLike,
    constant,
    encode,
    encode_path,
    fallible,
    function,
    listed,
    struct,
    whole,
)
from anekit.errors import InputTypeError, InvalidArgumentError

_BARE = constant("ANEKIT_ENCODE_BARE", 1)
_SKIP_SPECIAL = constant("ANEKIT_DECODE_SKIP_SPECIAL", 1)

CMessage = struct("anekit_message", role=c_char_p, content=c_char_p)

_load = fallible("anekit_tokenizer_load", c_char_p, OUT_HANDLE)
_load_for_model = fallible("anekit_tokenizer_load_for_model", c_char_p, OUT_HANDLE)
_free = function("anekit_tokenizer_free", None, HANDLE)
_find = function("anekit_tokenizer_find", c_int32, HANDLE, c_char_p)
_bos = function("anekit_tokenizer_bos", c_int32, HANDLE)
_eos = function("anekit_tokenizer_eos", c_int32, HANDLE)
_encode_chat = fallible("anekit_chat_encode", HANDLE, POINTER(CMessage), c_size_t, POINTER(CArray))
_decode = fallible(
    "anekit_tokenizer_decode", HANDLE, POINTER(c_int32), c_size_t, c_uint, POINTER(CArray)
)
_encode = fallible("anekit_tokenizer_encode", HANDLE, c_char_p, c_size_t, c_uint, POINTER(CArray))


def _c_message(message: Any) -> Any:
    if not isinstance(message, Mapping) or not {"role", "content"} <= message.keys():
        raise InputTypeError('a message must be a dict with a "role" and a "content"')
    return CMessage(encode(message["role"]), encode(message["content"]))


def token_array(tokens: Iterable[int]) -> Any:
    checked = [whole("a token", token) for token in listed("tokens", tokens)]
    return (c_int32 * len(checked))(*checked)


class Tokenizer:
    """From a tokenizer.json, a folder that holds one, a GGUF file or llama2.c's tokenizer.bin."""

    _open = staticmethod(_load)

    def __init__(self, path: PathLike) -> None:
        self._handle = Handle(self._open, _free, encode_path(path))
        bos, eos = _bos(self._handle), _eos(self._handle)
        self.bos: int | None = bos if bos >= 0 else None
        self.eos: int | None = eos if eos >= 0 else None

    def _vector_from(self, call: Any, *arguments: Any) -> list[int]:
        result = CArray()
        try:
            call(self._handle, *arguments, result)
            return copy_vector(result)
        finally:
            free_array(result)

    def encode(self, text: str, *, bare: bool = False) -> list[int]:
        """With `bare`, adds none of the tokens that the tokenizer puts around a text."""
        if not isinstance(text, str):
            raise InputTypeError(f"expected a str, not {type(text).__name__}")
        data = text.encode(errors="surrogatepass")
        return self._vector_from(_encode, data, len(data), _BARE if bare else 0)

    def encode_chat(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """Messages, each with a "role" and a "content", and the opening of a reply."""
        items = [_c_message(each) for each in listed("messages", messages)]
        return self._vector_from(_encode_chat, (CMessage * len(items))(*items), len(items))

    def decode(self, tokens: Iterable[int], *, skip_special: bool = False) -> str:
        array = token_array(tokens)
        flags = _SKIP_SPECIAL if skip_special else 0
        return bytes(self._vector_from(_decode, array, len(array), flags)).decode()

    def token(self, text: str) -> int:
        """The one token that is written as `text`, such as "<|im_end|>" or a line break."""
        found = _find(self._handle, encode(text))
        tokens = [found] if found >= 0 else self.encode(text, bare=True)
        if len(tokens) != 1:
            raise InvalidArgumentError(f"{text!r} is not one token")
        return tokens[0]


class ModelTokenizer(Tokenizer):
    """The one that belongs to the model at a path."""

    _open = staticmethod(_load_for_model)
