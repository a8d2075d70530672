"""The outline of a binary protocol buffer whose type is not known yet."""

from __future__ import annotations

from typing import Iterator, NamedTuple

_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_CHECKSUM = 4
_RECORD_HEAD = 8 + _CHECKSUM  # A record starts with its length, and the checksum of that.


class Field(NamedTuple):
    """One field of a message."""

    number: int
    data: memoryview | None  # the bytes of a message or a text, and None for a number
    is_whole: bool  # The message does not end inside this field.


def fields(message: bytes | memoryview) -> Iterator[Field]:
    """Yield a message's fields, up to its end or the first bytes that are no field."""
    data, position = memoryview(message), 0
    while position < len(data):
        tag, start = _varint(data, position)
        number, encoding = divmod(tag, 8)
        if number == 0 or encoding not in (_VARINT, _SIZED, *_FIXED_SIZES):
            return
        if encoding == _SIZED:
            size, start = _varint(data, start)
            position = start + size
        elif encoding == _VARINT:
            position = _varint(data, start)[1]
        else:
            position = start + _FIXED_SIZES[encoding]
        inner = data[start:position] if encoding == _SIZED else None
        yield Field(number, inner, position <= len(data))


def first(message: bytes | memoryview, *numbers: int) -> memoryview:
    """Follow field numbers into nested messages, and return the bytes there, or else no bytes."""
    data = memoryview(message)
    for number in numbers:
        found = next((field.data for field in fields(data) if field.number == number), None)
        data = data[:0] if found is None else found
    return data


def _varint(data: memoryview, start: int) -> tuple[int, int]:
    """Return a number and the position after it, which is past the end if it is unfinished."""
    value = 0
    for count, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    return value, len(data) + 1


def records(data: bytes) -> Iterator[memoryview]:
    """Yield the messages in the bytes of an event file, without looking at their checksums."""
    rest = memoryview(data)
    while len(rest) > _RECORD_HEAD:
        end = _RECORD_HEAD + int.from_bytes(rest[:8], "little")
        yield rest[_RECORD_HEAD:end]
        rest = rest[end + _CHECKSUM :]
