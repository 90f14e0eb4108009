"""Makes an agent's text fit to print."""

import os
import re

_LINE_CHARS_MAX = 600
_KEY_CHARS_MIN = 8  # A shorter value is a placeholder, and would be found in ordinary words.
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def api_keys() -> list[str]:
    return [value for name, value in os.environ.items() if name.endswith("_API_KEY") and len(value) >= _KEY_CHARS_MIN]


def one_plain_line(text: str) -> str:
    return _CONTROL.sub(" ", _ESCAPE.sub("", text)).rstrip()


def both_ends(line: str) -> str:
    """A program names its error at the start of a long line about as often as at the end."""
    half = _LINE_CHARS_MAX // 2
    return line if len(line) <= _LINE_CHARS_MAX else f"{line[:half]} ... {line[-half:]}"
