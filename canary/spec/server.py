"""A profile's `[server]`: how to use a harness that takes its tasks over time, and does not end by itself."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta, Struct

SOURCES = ("url", "command", "screen")


class Request(Struct, frozen=True, omit_defaults=True):
    """A question or an order for the server, by one of `SOURCES`."""

    url: str | None = None
    command: Annotated[list[str], Meta(min_length=1)] | str | None = None
    screen: str | None = None  # A regex, which is sought in what the server has shown.
    method: Literal["get", "post", "put", "patch", "delete"] | None = None  # None: `post` with a body, else `get`.
    body: str | None = None
    headers: dict[str, str] = {}
    matches: str | None = None  # A regex that the reply must hold, beside being no error.

    @property
    def argv(self) -> list[str]:
        return ["sh", "-c", self.command] if isinstance(self.command, str) else self.command or []

    @property
    def templates(self) -> list[str]:
        return [text for text in (self.url, self.body, *self.argv, *self.headers.values()) if text]

    @property
    def is_for_each_task(self) -> bool:
        """It names `task`, and not in a loop of its own over `tasks`."""
        whole = " ".join(self.templates)
        return bool(re.search(r"\{[{%][^}]*\btask\b", whole)) and not re.search(r"\bfor\s+task\s+in\b", whole)


class Server(Struct, frozen=True, omit_defaults=True):
    ready: Request | None = None
    submit: Request | None = None
    settled: Request | None = None
    stop: Request | None = None
    log: list[str] = []  # Globs. These files, and the replies to `views`, stand in for the screen.
    views: list[Request] = []

    def requests(self) -> Iterator[tuple[tuple[str | int, ...], Request]]:
        """Each after its keys."""
        for key in ("ready", "submit", "settled", "stop"):
            if request := getattr(self, key):
                yield ("server", key), request
        yield from ((("server", "views", index), view) for index, view in enumerate(self.views))


def mistake_in(key: str | int, request: Request) -> str | None:
    sources = [source for source in SOURCES if getattr(request, source) is not None]
    if len(sources) != 1:
        return f"it has {' and '.join(sources) or 'nothing to ask'}. Give it one of: {', '.join(SOURCES)}."
    if request.url is None and (request.method or request.body or request.headers):
        return "`method`, `body` and `headers` go only with `url`. Remove them."
    is_question = key in ("ready", "settled")
    if not is_question and (request.screen is not None or request.matches is not None):
        return "`screen` and `matches` are for `ready` and `settled`. Remove them."
    if request.screen is not None and request.matches is not None:
        return "`screen` is the regex itself. Remove `matches`."
    return None
