"""The process's variables, over those of a `.env` file as people really save it."""

import codecs
import io
import os
import re
from pathlib import Path

from dotenv.parser import parse_stream

from bridge import SettingError

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_BLANK = " \t\xa0\u200b\ufeff"
_QUOTES = ("“”", "‘’", "„“", "””", "``")


def load(path: Path = Path(".env")) -> dict[str, str]:
    return read_file(path) | dict(os.environ)


def read_file(path: Path) -> dict[str, str]:
    """Nothing is expanded, so a `$` in a password stays. An error never quotes the line."""
    if not path.is_file():
        return {}
    try:
        text = _decode(path.read_bytes())
    except (OSError, UnicodeError) as error:
        raise SettingError(f"{path} cannot be read ({type(error).__name__})") from None
    lines = [line.strip(_BLANK) for line in re.split(r"\r\n|\r|\n", text)]
    # The parser would take the comment after an empty value for the value.
    lines = [re.sub(r"^([^=#]+=)\s+#.*", r"\1", line) for line in lines]
    variables = {}
    for binding in parse_stream(io.StringIO("\n".join(lines))):
        source = binding.original.string
        number = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        if binding.key is None and not binding.error:
            continue
        if binding.key is None or binding.value is None or not _NAME.fullmatch(binding.key):
            raise SettingError(
                f"{path} line {number} is not NAME=value. Close any quote, keep a value on one "
                "line, and start a comment with #."
            )
        value = binding.value.strip(_BLANK)
        if len(value) > 1 and value[0] + value[-1] in _QUOTES:
            value = value[1:-1]
        variables[binding.key] = value
    return variables


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16")
    if b"\0" in data[:2]:
        return data.decode("utf-16-be" if data[0] == 0 else "utf-16-le")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252").rstrip("\x1a")
