"""Text from agents and commands: its verbatim tail, short excerpts of it, and a form that is safe to print."""

import functools
import json
import re
from datetime import UTC, datetime

OUTPUT_TAIL_CHARS = 4000
LOG_TAIL_CHARS = 400
CUT = "…"

_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, as an editor or a shell may have saved it. A byte-order mark is not part of the text.

    Raises UnicodeDecodeError, which is a ValueError.
    """
    return data.decode(json.detect_encoding(data))


class Tail:
    """The two ends of a text that arrives in pieces, in bounded memory."""

    def __init__(self, text: str = "") -> None:
        self.head = ""
        self.text = ""
        self.chars = 0
        self.add(text)

    def add(self, text: str) -> None:
        self.chars += len(text)
        self.head += text[: LOG_TAIL_CHARS - len(self.head)]
        self.text = (self.text + text[-OUTPUT_TAIL_CHARS:])[-OUTPUT_TAIL_CHARS:]

    @property
    def cut(self) -> bool:
        return self.chars > len(self.text)

    def last_line(self) -> tuple[str | None, bool]:
        """The end of the last line that shows something, and whether the line was longer."""
        for line in reversed(self.text.split("\n")):
            if _COLOUR.sub("", line).strip():
                line = line.rstrip()
                return line[-LOG_TAIL_CHARS:], len(line) > LOG_TAIL_CHARS
        return None, False

    def excerpt(self, chars: int = 360) -> str:
        """One line with both ends: a program names its error first about as often as last."""
        end = _flat(self.text)
        if not self.cut and len(end) <= chars:
            return end
        start = _flat(self.head)[: chars // 2].rpartition(" ")[0] or _flat(self.head)[: chars // 2]
        return f"{start} {CUT} {end[-chars // 2 :].lstrip()}"


def encodable(text: str) -> str:
    """With a question mark for each half of a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()


def excerpt(text: str, chars: int = 360) -> str:
    return Tail(text).excerpt(chars)


def first_of(names: list[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _flat(text: str) -> str:
    return " ".join(_COLOUR.sub("", text).split())


def printable(text: str) -> str:
    """One line that cannot move the cursor, set a colour or start another line."""
    return text if text.isprintable() else _UNSAFE.sub(_picture, _COLOUR.sub("", text))


def _picture(match: re.Match[str]) -> str:
    code = ord(match[0])
    if match[0] == "\t":
        return " "
    return chr(0x2400 + code) if code < 0x20 else "\ufffd"


def dollars(amount_usd: float) -> str:
    """To the cent, or to three digits under a dollar. The page shows these words too, so a sum has one figure."""
    amount_usd = round(amount_usd, 6)
    if not 0 <= amount_usd < 1:
        return f"${amount_usd:.2f}"
    three_digits = float(f"{amount_usd:.3g}")
    whole, _, fraction = f"{three_digits:.6f}".partition(".")
    return f"${whole}.{fraction.rstrip('0').ljust(2, '0')}"


def seconds(duration_ms: float) -> str:
    return f"{round(duration_ms / 1000, 1):g} s"


@functools.lru_cache(maxsize=256)  # Records come in bursts.
def timestamp(wall_ms: float) -> str:
    return datetime.fromtimestamp(wall_ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def wall_ms_of(stamp: str | None) -> int | None:
    try:
        return round(datetime.fromisoformat(stamp or "").timestamp() * 1000)
    except ValueError:
        return None
