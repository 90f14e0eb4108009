"""What a secret looks like, where we do not know its value: by its maker's format, or by the name beside it."""

import functools
import re
from collections.abc import Iterator

import redact_secret

Span = tuple[int, int]

# The library knows each maker's exact format. These are looser, since a key may be cut short or of a newer kind.
_PREFIXED = re.compile(
    r"(?:\b|(?<=\\[nrt]|\dm))"  # It may follow an escape, as in JSON or in colour.
    r"(?:(?:sk|glpat|xai)-[\w-]{16,}|(?:gh[pousr]|github_pat|[sr]k_live)_\w{20,}|(?:hf|npm|gsk)_[A-Za-z0-9]{20,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|xox[abprs]-[\w-]{10,}|AIza[\w-]{30,}|(?<!-)eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)"
)
_IN_CONTEXT = (
    re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([\w+/=\s\\]+)"),
    re.compile(r"://[^/:@\s]{0,64}:(?!\d*/)([^@\s\"']{1,256})@"),
    re.compile(r"machine \S{1,256}\s+(?:login \S{1,256}\s+)?password (\S+)"),  # As in `.netrc`.
    re.compile(r"(?:[Bb]earer|BEARER|[Aa]uthorization: (?:[Bb]asic|token)) ([\w.~+/=-]{8,})"),
    re.compile(r"/(?:services/T\w+/B\w+|api/webhooks/\d+)/([\w-]{16,})"),  # The hooks of Slack and Discord.
)
# A name and its value, as a shell, JSON, JSON inside JSON, YAML or a flag spells them, perhaps in colour.
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{2,64})(?:\\*["'])?(?:\x1b\[[\d;]*m)*[ ]?[=:](?:[ ]|\x1b\[[\d;]*m){0,4}
    (?=(?:\\*"(?P<double>(?:[^"\\\n\0]|\\[^"\n\0]){1,4096})\\*"|'(?P<single>[^'\n\0]{1,4096})'
    |(?:\\*["'])?(?P<bare>[^\s"'\\\0\x1b]{1,4096})))""",
    re.VERBOSE,
)
_FLAG = re.compile(r"--(?P<name>[\w-]{2,64})[ \n\0]+(?P<bare>[^\s\"'\\\0-][^\s\"'\\\0]{0,4096})")
_PASSWORD_WORDS = ("password", "passwd", "passphrase", "secret")
_KEY_WORDS = ("key", "token", "credential", "credentials", "cookie")
_SHORT_WORDS = ("pass", "pwd", "pw", "pat", "auth", "dsn", "salt", "webhook")  # Other words end as these do.
_PLACE_WORDS = ("file", "path", "dir", "sock", "name")
_HINT = re.compile("|".join((*_PASSWORD_WORDS, *_KEY_WORDS, *_SHORT_WORDS)).encode())
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# Code and templates, which say where a secret comes from; and what stands for none.
_NO_VALUE = re.compile(
    r"(?:[<{\[(=]|\$[{(]).*|\$[A-Za-z_]+|\*+|[A-Za-z_][\w.]*[(\[].*[)\]]|(?i:null|none|true|false)\W*"
)
_KEY_CHARS_MIN = 8  # A shorter text is too common to be taken for a key.

LONG_WORD = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[A-Za-z0-9]{12,}")
_CHANGE_OF_CASE = re.compile("[a-z][A-Z]")
_LETTERS_A_CHANGE_MAX = 6  # A name in camel case has longer words.
_PIECE_CHARS, _OVERLAP_CHARS = 1 << 14, 1 << 11  # On one long line, the library's time may grow with the square.


def spans_by_shape(text: str) -> Iterator[Span]:
    for at in range(0, len(text), _PIECE_CHARS):
        piece = text[at : at + _PIECE_CHARS + _OVERLAP_CHARS].encode(errors="replace").decode()
        yield from ((at + found.start, at + found.end) for found in redact_secret.scan(piece))
    yield from (match.span() for match in _PREFIXED.finditer(text))
    for pattern in _IN_CONTEXT:
        yield from (match.span(1) for match in pattern.finditer(text))
    yield from _named_values(text)


def _named_values(text: str) -> Iterator[Span]:
    """It looks only around a word that may name a secret, which makes it many times as fast."""
    searched = 0
    for hint in _HINT.finditer(text.encode("ascii", "replace").lower()):
        if hint.start() < searched:
            continue
        start = hint.start()
        while start > searched and (text[start - 1].isalnum() or text[start - 1] in "_.-"):
            start -= 1
        match = _ASSIGNMENT.match(text, start) or _FLAG.match(text, start)
        searched = match.end("name") if match else hint.end()
        if match is None:
            continue
        value_group = match.lastindex or 0
        value = match[value_group].rstrip(",;")
        if is_secret_by_name(match["name"], value):
            searched = match.start(value_group) + len(value)
            yield searched - len(value), searched


def is_secret_by_name(name: str, value: str) -> bool:
    words = _words_of(name)
    if not words or _NO_VALUE.fullmatch(value):
        return False
    if words[-1].endswith(_PASSWORD_WORDS) or (len(words) > 1 and words[-1] in ("pass", "pwd")):
        return not name.startswith("--") or len(value) >= _KEY_CHARS_MIN
    if len(value) < _KEY_CHARS_MIN:
        return False
    if words[-1].endswith(_KEY_WORDS):
        return True
    is_variable = name.isupper() and "_" in name and not value.isdecimal() and not value.startswith("/")
    return names_a_secret(name) and (is_variable or looks_random(value))


def names_a_secret(name: str) -> bool:
    """Of a variable, a key or a file."""
    words = _words_of(name)
    if not words or words == ["pwd"] or words[-1] in _PLACE_WORDS:
        return False
    return any(word in _SHORT_WORDS or word.removesuffix("s").endswith(_PASSWORD_WORDS + _KEY_WORDS) for word in words)


@functools.lru_cache(maxsize=1024)
def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def assignments_in(text: str) -> Iterator[tuple[str, str]]:
    """Each name with its value, whatever they are."""
    return ((match["name"], match[match.lastindex or 0]) for match in _ASSIGNMENT.finditer(text))


def looks_random(text: str) -> bool:
    return any(map(is_random_word, LONG_WORD.findall(text)))


def is_random_word(word: str) -> bool:
    if word.isalpha():
        return len(_CHANGE_OF_CASE.findall(word)) * _LETTERS_A_CHANGE_MAX >= len(word)
    return not word.isdecimal()
