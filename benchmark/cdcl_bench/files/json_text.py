"""Typed JSON and JSON Lines, with errors that name the line."""

import re
from typing import Any

import msgspec

from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.content import Bytes, Content

FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
# Python writes these words, which JSON lacks. Each pattern begins with a literal, which keeps the search fast.
_NOT_FINITE = [re.compile(word + rb"(?=\s*[,\]}])") for word in (b"NaN", b"-Infinity", b"Infinity")]
_BLOCK_BYTES = 1 << 18


def decode[T](content: Content, kind: type[T]) -> T:
    """The whole file as one value of type `kind`."""
    try:
        return loads(content.data, msgspec.json.Decoder(kind, strict=False))
    except FAULTS as error:
        if "trailing characters" in str(error) and _is_json_lines(content):
            raise InputError(
                f"{content.name}: is JSON Lines, with one value a line, but its layout takes a single JSON value. "
                "Join the lines into one."
            ) from None
        if byte := re.search(r" \(byte (\d+)\)", str(error)):
            raise content.error_at(int(byte[1]), cause_of(error)) from None
        raise InputError(f"{content.name}: {cause_of(error)}") from None


def _is_json_lines(content: Content) -> bool:
    return all(_is_json(line) for line in content.data[:].splitlines() if line.strip())


def _is_json(data: Bytes) -> bool:
    try:
        loads(data, msgspec.json.Decoder(msgspec.Raw))
    except FAULTS:
        return False
    return True


def is_map_of_objects(content: Content) -> bool:
    return bool(re.match(rb'\{\s*"(?:[^"\\]|\\.)*"\s*:\s*\{', content.head))


class _Versioned(msgspec.Struct):
    format_version: int


def decode_versioned[T](content: Content, kind: type[T], newest: int) -> T:
    """One of our own files. A newer format is refused as such, whatever else has changed in it."""
    check_format(content.name, decode(content, _Versioned).format_version, newest)
    return decode(content, kind)


def decode_map[T](content: Content, kind: type[T]) -> dict[str, T]:
    """An object of values of one kind, with errors that name the key."""
    decoder, values = msgspec.json.Decoder(kind, strict=False), {}
    for key, raw in decode(content, dict[str, msgspec.Raw]).items():
        try:
            values[key] = decoder.decode(raw)
        except FAULTS as error:
            raise InputError(f"{content.name}, {key[:80]}: {cause_of(error)}") from None
    return values


def read_records[T](content: Content, kind: type[T]) -> tuple[list[bytes], list[T]]:
    """The text and the value of each record in JSON Lines or in one JSON list."""
    texts = list(filter(None, map(bytes.strip, _record_texts(content)[1])))
    try:
        return texts, decode_each(texts, kind)
    except FAULTS:
        decode_records(content, kind)  # goes through them again, to name the place
        raise


def decode_each[T](texts: list[bytes], kind: type[T]) -> list[T]:
    decoder = msgspec.json.Decoder(kind, strict=False)
    try:
        return list(map(decoder.decode, texts))
    except FAULTS:  # NaN takes the slower way
        return [loads(text, decoder) for text in texts]


def decode_records[T](content: Content, kind: type[T]) -> list[tuple[str, bytes, T]]:
    """The place, text and value of each record in JSON Lines or in one JSON list."""
    unit, texts = _record_texts(content)
    decoder = msgspec.json.Decoder(kind, strict=False)
    records = []
    for number, line in enumerate(texts, 1):
        if text := line.strip():
            try:
                records.append((f"{content.name}, {unit} {number}", text, loads(text, decoder)))
            except FAULTS as error:
                if unit == "line" and not _is_json(text) and _is_json(content.data):
                    raise InputError(
                        f"{content.name}: is one JSON object, but must hold one record a line, or a list of them."
                    ) from None
                raise InputError(f"{content.name}, {unit} {number}: {cause_of(error)}") from None
    return records


def _record_texts(content: Content) -> tuple[str, list[bytes]]:
    """What a message calls a record, and the text of each."""
    if content.head.startswith(b"["):
        return "item", [msgspec.json.format(raw, indent=0) for raw in decode(content, list[msgspec.Raw])]
    return "line", content.data[:].splitlines()


def loads[T](data: Any, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode, reading NaN and Infinity as null."""
    try:
        return decoder.decode(data)
    except msgspec.DecodeError as error:
        if "invalid" not in str(error):
            raise
    finite = bytearray()
    first = 0
    while first < len(data):  # in blocks that end at a comma, since a substitution holds all its pieces at once
        last = data.find(b",", first + _BLOCK_BYTES) + 1 or len(data)
        block = data[first:last]
        for pattern in _NOT_FINITE:
            block = pattern.sub(b"null", block)
        finite += block
        first = last
    return decoder.decode(finite)


def cause_of(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "is nested deeper than the limit of about 1,000 levels."
    if isinstance(error, UnicodeDecodeError):
        return "is not UTF-8 text. Save the file as UTF-8."
    if "truncated" in str(error):
        return "the JSON ends too early; the file is probably cut off."
    cause = re.sub(r" \(byte \d+\)", "", str(error)).replace("got `null`", "got null, NaN or Infinity")
    return f"{cause[0].lower()}{cause[1:]}.".replace("jSON", "JSON")
