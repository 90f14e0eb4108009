"""Keeps the secrets of the environment, and any password in a URL, out of everything that it writes."""

import json
import re
from collections.abc import Iterable, Mapping

from canary.runplan.core.errors import RunplanError

MASK = "[masked]"
SECRET_CHARS_MIN = 8  # A shorter value, such as "1" or "true", would mask ordinary text.

_NAME_MARK = "\ufdd0"  # A noncharacter, which no text holds.
_SECRET_NAME = re.compile(
    r"((KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|WEBHOOK)S?|_(PASS|PWD|DSN|PAT))(_|$)", re.IGNORECASE
)
_PLACE_NAME = re.compile(r"_(FILE|PATH|DIR)$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s[]*:(?!\d*/)([^@\s]+)@(?!sha256:)")  # It may hold a slash, as base64 does.
_SECRET_PARAMETER = re.compile(r"[;?&][\w ]*(?:key|token|secret|password|pwd)=([^;&\s]+)", re.IGNORECASE)

# In running text. No match holds a quote or a backslash, so a line of JSON is still one afterwards.
_IN_A_USER = r"""[^/:@?#\s"\\<>]{0,256}"""
_IN_A_PASSWORD = r"""[^/?#\s"\\<>]{0,2048}"""
_URL_UP_TO_ITS_HOST = re.compile(rf"(://{_IN_A_USER}:)(?!@){_IN_A_PASSWORD}@(?!sha256:)")
_TOKEN_AS_A_USER = re.compile(rf"://[\w-]{{20,256}}(?=(?::{_IN_A_PASSWORD})?@)")  # Few names are so long.
_URL_THAT_MAY_GO_ON = re.compile(rf"(?:://{_IN_A_USER}(?::{_IN_A_PASSWORD})?|:/?)\Z")
_URL_CHARS_MAX = 2400  # Of either.


def secrets_in(environment: Mapping[str, str], extra_names: Iterable[str] = ()) -> dict[str, str]:
    """The values of variables that are named like secrets, and the secrets inside others, each under a name."""
    extra = set(extra_names)
    found = {}
    for name, value in environment.items():
        if name in extra or (_SECRET_NAME.search(name) and not _PLACE_NAME.search(name)):
            found[name] = value.strip()
        parts = _URL_PASSWORD.findall(value) + _SECRET_PARAMETER.findall(value)
        found.update({f"{name}:{index}": part for index, part in enumerate(parts)})
    return {name: value for name, value in found.items() if len(value) >= SECRET_CHARS_MIN}


def hide(document: str, secrets: Mapping[str, str]) -> str:
    """A JSON document with each secret replaced by its name, for `reveal` to put back from the environment."""
    if not secrets:
        return document
    names = {_spelled(value): name for name, value in secrets.items()}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(pattern, lambda match: f"{_NAME_MARK}{_spelled(names[match[0]])}{_NAME_MARK}", document)


def reveal(document: str, environment: Mapping[str, str]) -> str:
    secrets = secrets_in(environment, environment)

    def value_of(match: re.Match[str]) -> str:
        if match[1] not in secrets:
            name = match[1].partition(":")[0]
            raise RunplanError(
                f"the run's plan or settings hold the secret in {name}, which is not set", "Set it again."
            )
        return _spelled(secrets[match[1]])

    return re.sub(f"{_NAME_MARK}(.+?){_NAME_MARK}", value_of, document)


def _spelled(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


class Secrets:
    """A set of secrets, as they are and as JSON would spell them."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._forms: list[str] = []
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        forms = {form for value in values for form in (value, json.dumps(value)[1:-1], _spelled(value))}
        self._forms = sorted({*self._forms, *forms}, key=lambda form: (-len(form), form))

    def mask(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, MASK)
        return _URL_UP_TO_ITS_HOST.sub(rf"\1{MASK}@", _TOKEN_AS_A_USER.sub(f"://{MASK}", text))

    def split_safe(self, text: str) -> tuple[str, str]:
        """What can be written now, masked, and the end that may be the start of a secret."""
        hold = len(text)
        for form in self._forms:
            start = text.find(form[0], max(0, len(text) - len(form) + 1))
            while start != -1 and not form.startswith(text[start:]):
                start = text.find(form[0], start + 1)
            if start != -1:
                hold = min(hold, start)
        if url := _URL_THAT_MAY_GO_ON.search(text, max(0, hold - _URL_CHARS_MAX), hold):
            hold = url.start()
        for form in self._forms:  # Never cut a whole secret whose own end looks like such a start.
            start = text.find(form, max(0, hold - len(form) + 1))
            if start != -1:
                hold = min(hold, start)
        return self.mask(text[:hold]), text[hold:]
