"""The one place on the canary's side where a file's or a request's bytes become text."""

import json
from pathlib import Path


def decode(data: bytes, errors: str = "strict", *, any_unicode: bool = False) -> str:
    """UTF-8, less a leading byte-order mark. With `any_unicode`, also the UTF-16 and UTF-32 that editors may save.

    Those are told by the first bytes, so `any_unicode` is not for a harness's logs, which may begin with any bytes.
    """
    return data.decode(json.detect_encoding(data) if any_unicode else "utf-8-sig", errors)


def has_utf8_name(path: Path) -> bool:
    """Whether a journal or a report could hold the whole path."""
    try:
        str(path.absolute()).encode()
    except UnicodeEncodeError:
        return False
    return True
