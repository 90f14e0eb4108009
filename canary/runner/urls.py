"""Fetches a loopback URL of the harness's. Few profiles have one, so this is imported only for those."""

import contextlib
import time
from http import HTTPStatus

import requests
import urllib3

from canary.history import Fetched
from canary.runner import fetch_cache
from canary.runner.clock.patience import timeouts
from canary.runner.fetch_cache import FETCH_BYTES_MAX


def read_url(url: str, limit_s: float) -> Fetched:
    """A reply that follows the transcript never ends, so what has come by the deadline counts."""
    fetched = Fetched(url, None, f"no answer in {limit_s:g} s")
    for timeout_s in timeouts(limit_s):
        deadline = time.monotonic() + timeout_s
        with contextlib.suppress(requests.Timeout):
            fetched = _get(url, timeout_s, deadline)
            if fetched.text or time.monotonic() < deadline:
                break
    return fetched


def _get(url: str, timeout_s: float, deadline: float) -> Fetched:
    body = bytearray()
    with requests.Session() as session:
        session.trust_env = False
        try:
            response = session.get(url, timeout=timeout_s, stream=True, allow_redirects=False)
        except requests.Timeout:
            raise
        except requests.RequestException:
            return Fetched(url, None, "no connection")
        with response:
            try:
                while len(body) < FETCH_BYTES_MAX and time.monotonic() < deadline:
                    if not (chunk := response.raw.read1(1 << 16, decode_content=True)):
                        break
                    body += chunk
            except urllib3.exceptions.HTTPError:
                pass
    text, is_excerpt = fetch_cache.text_of(bytes(body))
    if response.status_code != HTTPStatus.OK:
        return Fetched(url, None, f"HTTP {response.status_code}: {text[:200]}")
    return Fetched(url, text, cut=len(body) >= FETCH_BYTES_MAX or is_excerpt)
