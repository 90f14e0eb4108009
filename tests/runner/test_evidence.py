import os

import pytest
import requests
import responses

from canary.runner.evidence import read_file
from canary.runner.urls import read_url

URL = "http://127.0.0.1:1/transcript"
OTHER_URL = "http://127.0.0.1:1/other"


@responses.activate
def test_a_reply_is_read_as_utf_8_and_an_error_page_is_no_transcript():
    responses.get(URL, body="é".encode() + b"\xff", content_type="text/plain")
    responses.get(URL, body="the cause", status=500)
    responses.get(URL, status=302, headers={"location": "http://127.0.0.1:2/"})
    assert read_url(URL, 1).text == "é\ufffd"
    assert [read_url(URL, 1).problem for _ in range(2)] == ["HTTP 500: the cause", "HTTP 302: "]


@responses.activate
def test_no_answer_is_told_from_no_server_and_no_proxy_is_used(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3")
    responses.get(URL, body=requests.ReadTimeout())
    responses.get(OTHER_URL, body=requests.ConnectionError())
    assert [read_url(url, 2).problem for url in (URL, OTHER_URL)] == ["no answer in 2 s", "no connection"]
    assert not responses.calls[0].request.req_kwargs["proxies"]


def test_a_named_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "log")
    assert read_file(tmp_path / "log", "log").problem == "no such file"


@responses.activate
def test_what_is_fetched_loses_a_leading_byte_order_mark(tmp_path):
    (tmp_path / "log").write_bytes(b"\xef\xbb\xbf{}")
    responses.get(URL, body=b"\xef\xbb\xbf{}")
    assert (read_file(tmp_path / "log", "log").text, read_url(URL, 1).text) == ("{}", "{}")


@pytest.mark.parametrize("start", [b"\0\0", b"a\0", b"\xff\xfe"])
def test_a_log_is_utf_8_whatever_bytes_it_begins_with(tmp_path, start):
    (tmp_path / "log").write_bytes(start + b"the cause")
    assert read_file(tmp_path / "log", "log").text.endswith("the cause")
