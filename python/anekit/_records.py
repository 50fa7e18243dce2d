"""The library's reports as frozen dataclasses, each of which also spells out its C struct.

A field's annotation gives its C type. A tuple `things` stands for two members, a pointer and
`thing_count`, or whatever the field's metadata gives as its "count".
"""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t
from dataclasses import dataclass, fields
from typing import Annotated, Any, TypeVar, get_args, get_origin

from anekit._library import Handle, decode, struct

Record = TypeVar("Record")


@dataclass(frozen=True)
class Member:
    """A C type, and how a value of it becomes Python's."""

    c_type: Any
    read: Callable[[Any], Any]


def named(name_of: Any) -> Member:
    """An enum or an index, read as the name that a function of the library gives it."""
    return Member(name_of.argtypes[0], lambda value: decode(name_of(value)))


Int = Annotated[int, Member(c_int, int)]
Int64 = Annotated[int, Member(c_int64, int)]
Size = Annotated[int, Member(c_size_t, int)]

_MEMBERS: dict[Any, Member] = {
    bool: Member(c_bool, bool),
    float: Member(c_double, float),
    str: Member(c_char_p, decode),
    str | None: Member(c_char_p, lambda text: None if text is None else decode(text)),
}


def _member(annotation: Any) -> Member:
    return get_args(annotation)[1] if get_origin(annotation) is Annotated else _MEMBERS[annotation]


def _vector_reader(name: str, count: str, item: Member) -> Callable[[Any], Any]:
    return lambda value: tuple(map(item.read, getattr(value, name)[: getattr(value, count)]))


def _scalar_reader(name: str, member: Member) -> Callable[[Any], Any]:
    return lambda value: member.read(getattr(value, name))


def record(c_name: str) -> Callable[[type[Record]], type[Record]]:
    """Marks a dataclass whose fields are the members of that struct, in order."""

    def declare(cls: Any) -> Any:
        members: dict[str, Any] = {}
        readers = []
        for field in fields(cls):
            if get_origin(field.type) is tuple:
                item = _member(get_args(field.type)[0])
                count = field.metadata.get("count", f"{field.name.removesuffix('s')}_count")
                members |= {field.name: POINTER(item.c_type), count: c_size_t}
                readers.append(_vector_reader(field.name, count, item))
            else:
                members[field.name] = _member(field.type).c_type
                readers.append(_scalar_reader(field.name, _member(field.type)))
        c_type = struct(c_name, **members)
        _MEMBERS[cls] = Member(c_type, lambda value: cls(*[read(value) for read in readers]))
        return cls

    return declare


def c_type_of(cls: type) -> Any:
    return _MEMBERS[cls].c_type


def pointer_to(cls: type) -> Member:
    """A pointer, never null, to one record."""
    return Member(POINTER(c_type_of(cls)), lambda pointer: from_struct(cls, pointer.contents))


def from_struct(cls: type[Record], value: Any) -> Record:
    return _MEMBERS[cls].read(value)


def from_report(cls: type[Record], report: Handle) -> Record:
    """Copies all of a report that the library allocated."""
    return from_struct(cls, ctypes.cast(report._as_parameter_, POINTER(c_type_of(cls))).contents)
