"""Keeps the secrets of the engine's environment out of everything that it writes."""

import json
import re
from collections.abc import Iterable, Mapping

MASK = "[masked]"
SECRET_CHARS_MIN = 8  # A shorter value, such as "1" or "true", would mask ordinary text.

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_|$)", re.IGNORECASE)
_PLACE_NAME = re.compile(r"_(FILE|PATH|DIR)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")


def secrets_in(environment: Mapping[str, str], extra_names: Iterable[str] = ()) -> list[str]:
    """The values of variables that are named like secrets, and the passwords inside URLs."""
    extra = set(extra_names)
    found: list[str] = []
    for name, value in environment.items():
        if name in extra or (_SECRET_NAME.search(name) and not _PLACE_NAME.search(name)):
            found.append(value.strip())
        found += _URL_PASSWORD.findall(value)
    return [value for value in found if len(value) >= SECRET_CHARS_MIN]


class Secrets:
    """A set of secrets, as they are and as JSON would spell them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = {
            form
            for value in values
            for form in (value, json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1])
        }
        self._forms = sorted(forms, key=lambda form: (-len(form), form))

    def mask(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return text

    def split_safe(self, text: str) -> tuple[str, str]:
        """What can be written now, masked, and the end that may be the start of a secret."""
        hold = len(text)
        for form in self._forms:
            start = text.find(form[0], max(0, len(text) - len(form) + 1))
            while start != -1 and not form.startswith(text[start:]):
                start = text.find(form[0], start + 1)
            if start != -1:
                hold = min(hold, start)
        for form in self._forms:  # Never cut a whole secret whose own end looks like such a start.
            start = text.find(form, max(0, hold - len(form) + 1))
            if start != -1:
                hold = min(hold, start)
        return self.mask(text[:hold]), text[hold:]
