"""Fetches a loopback URL of the harness's. Few profiles have one, so this is imported only for those."""

import time
from http import HTTPStatus

import requests
import urllib3

from canary.history import Fetched
from canary.runner import fetch_cache
from canary.runner.fetch_cache import FETCH_BYTES_MAX


def read_url(url: str, timeout_s: float) -> Fetched:
    """A reply that follows the transcript never ends, so what has come by the deadline counts."""
    deadline = time.monotonic() + timeout_s
    body = bytearray()
    with requests.Session() as session:
        session.trust_env = False
        try:
            response = session.get(url, timeout=timeout_s, stream=True, allow_redirects=False)
        except requests.Timeout:
            return Fetched(url, None, f"no answer in {timeout_s:g} s")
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
