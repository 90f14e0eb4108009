"""Keeps fetched texts small: a flood becomes an excerpt, and a long text that has not changed is held only once."""

import hashlib

from canary.history.excerpt import FILE, excerpt_of
from canary.text.encoding import decode

FETCH_BYTES_MAX = 32 << 20
_SHARED_BYTES_MIN = 1 << 16  # A shorter text costs too little to be worth sharing.
_REMEMBERED_CHARS_MAX = 20 << 20  # A log that grows is new in every snapshot, so old ones must be let go.

_remembered: dict[bytes, tuple[str, bool]] = {}  # By a hash of the bytes, the oldest first.


def text_of(data: bytes) -> tuple[str, bool]:
    """The text, and whether lines were left out of it."""
    if len(data) < _SHARED_BYTES_MIN:
        return decode(data, "replace"), False
    digest = hashlib.sha256(data).digest()
    if digest not in _remembered:
        whole = decode(data, "replace")
        text = excerpt_of(whole, FILE)
        _make_room_for(text)
        _remembered[digest] = text, text != whole
    return _remembered[digest]


def _make_room_for(new: str) -> None:
    while _remembered and len(new) + sum(len(text) for text, _ in _remembered.values()) > _REMEMBERED_CHARS_MAX:
        del _remembered[next(iter(_remembered))]
