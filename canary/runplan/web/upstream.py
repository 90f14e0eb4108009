"""The collector's call to a live run. The run's token goes up, and never comes back down."""

from collections.abc import Iterator, Mapping

import requests
import urllib3
from msgspec import Struct

from canary.runplan.core.errors import NextAction
from canary.runplan.core.records.masking import Secrets
from canary.runplan.host.control_file import Control
from canary.runplan.web.http import ApiError

TIMEOUT_S = 5.0

_SENT_UP = ("accept", "content-type", "idempotency-key", "last-event-id")
_SENT_DOWN = ("content-type", "retry-after", "allow")


class Relayed(Struct, frozen=True):
    status: int
    headers: dict[str, str]
    body: Iterator[bytes]


def relay(
    control: Control,
    method: str,
    target: str,
    headers: Mapping[str, str],
    body: bytes,
    as_caller: bool,
    ask: NextAction,
) -> Relayed:
    """With `as_caller`, the caller's own credentials go up instead of ours: a viewer must not be named as the user."""
    sent = {name: headers[name] for name in (*_SENT_UP, "authorization") if name in headers}
    if not as_caller:
        sent["authorization"] = f"Bearer {control.token}"
    session = requests.Session()
    session.trust_env = False
    try:
        response = session.request(
            method, control.url + target, data=body, headers=sent, timeout=TIMEOUT_S, stream=True, allow_redirects=False
        )
    except requests.RequestException as error:
        session.close()
        if isinstance(error, requests.Timeout):
            raise ApiError(504, f"the run did not answer in {TIMEOUT_S:g} s; it may be suspended", ask) from None
        raise ApiError(502, "the run is gone from its port", ask) from None
    secrets = Secrets([control.token])

    def chunks() -> Iterator[bytes]:
        held = ""
        with session, response:
            try:
                while chunk := response.raw.read1(1 << 16, decode_content=True):
                    safe, held = secrets.split_safe(held + chunk.decode("latin-1"))
                    yield safe.encode("latin-1")
            except urllib3.exceptions.HTTPError:
                if not response.headers.get("content-type", "").startswith("text/event-stream"):
                    raise  # Half a body must not pass for the whole. A stream's reader reconnects by seq.
        yield secrets.mask(held).encode("latin-1")

    kept = {name: secrets.mask(response.headers[name]) for name in _SENT_DOWN if name in response.headers}
    return Relayed(response.status_code, kept, chunks())
