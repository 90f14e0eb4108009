"""The masker: by value, by shape, and without harm to ordinary text. Every key here is made up."""

import base64
import json
import urllib.parse

import pytest
from hypothesis import given
from hypothesis import strategies as st

from canary.text.masking import Masker, may_be_blanked

RANDOM = "q7Lm2Xv9Tb4Zr8Kd1Wn6Hs3Jp5Cy0Fg7Ae"


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("DB_PASS=hunter2", "hunter2"),
        ("export PGPASSWORD='two words'", "two words"),
        ("password=$up3r.s(cret", "up3r"),
        ("password: swordfish", "swordfish"),
        (f"using hf_{RANDOM} now", RANDOM),
        (f"hf_{RANDOM}ab", RANDOM),
        (json.dumps(f"one\nsk-{RANDOM}"), RANDOM),
        (f"\x1b[1msk-{RANDOM}", RANDOM),
        ('\x1b[34m"password"\x1b[0m: \x1b[32m"hunter2x"', "hunter2x"),
        ("DB_PASS_PROD=hunter2x!", "hunter2x"),
        ("machine a login b password hunter2x", "hunter2x"),
        ("postgres://u:pa/ss9x@h/db", "ss9x"),
        (f"dop_v1_{'0123456789abcdef' * 4}", "0123456789abcdef"),
        (f"SG.{RANDOM[:22]}.{(RANDOM * 2)[3:46]}", RANDOM[:22]),
        ('{"apiKey":"plain-words-here"}', "plain-words"),
        (json.dumps(json.dumps({"client_secret": "plain words"})), "plain words"),
        ("postgres://me:s3cret@db/app", "s3cret"),
        (f"curl -H 'Authorization: Bearer {RANDOM}'", RANDOM),
        ("my-loop --api-key plain-words-here --max 3", "plain-words"),
        (f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n{RANDOM[::-1]}\n", RANDOM[::-1]),
        (f"url=x&STRIPE_AUTH={RANDOM}", RANDOM),
        (f"token={RANDOM}\nlater it prints {RANDOM} alone, and cut short: {RANDOM[:14]}…", RANDOM[:12]),
    ],
)
def test_a_secret_is_known_by_its_shape(text, secret):
    assert secret not in Masker().mask(text)
    assert secret not in Masker().blank(text)


@pytest.mark.parametrize(
    "text",
    [
        '{"input_tokens": 123456789, "max_tokens":200000000, "password": null}',
        "http://127.0.0.1:8080/@scope/name MAX_TOKENS=200000000",
        "PASS: test_the_parser, pass=12 fail=0",
        "commit 0123456789abcdef0123456789abcdef01234567 by the author: Canary",
        'key="$ANTHROPIC_API_KEY"; token = read_token(path); KEY={{ secret }}',
        "TOKEN_FILE=/run/secrets/token PWD=/home/me/project",
    ],
)
def test_ordinary_text_stays(text):
    assert Masker().mask(text) == text


def test_a_known_value_is_masked_however_it_is_spelled():
    value = 'it\'s "süß" & odd/1'
    spellings = [value, json.dumps(value), urllib.parse.quote(value, safe=""), value.replace("'", "'\\''")]
    spellings += [base64.b64encode(f"{user}:{value}".encode()).decode() for user in ("a", "ab", "abc")]
    masker = Masker().knowing([value])
    assert [text for text in spellings if "[masked]" not in masker.mask(text)] == []


@given(at=st.integers(1, len(RANDOM) - 1), gap=st.sampled_from(["\n", " │\r\n│ ", "\x1b[0m\x1b[1m", "\\n"]))
def test_a_key_that_is_wrapped_anywhere_is_blanked_whole_and_the_wrap_stays(at, gap):
    blanked = Masker().knowing([RANDOM]).blank(f"a {RANDOM[:at]}{gap}{RANDOM[at:]} b")
    assert blanked == f"a {'x' * at}{gap}{'x' * (len(RANDOM) - at)} b"


@given(st.lists(st.text() | st.sampled_from([RANDOM, "password=", '"token": "', "\udc80", "--key", "://a:"])))
def test_blanking_keeps_every_length_and_leaves_no_known_key(texts):
    blanked = Masker().knowing([RANDOM]).blank_each(["".join(texts), *texts])
    assert list(map(len, blanked[1:])) == list(map(len, texts))
    assert RANDOM not in "".join(blanked)


def test_a_text_is_taken_for_blanked_only_where_it_differs_in_a_run_of_blanks():
    assert may_be_blanked("a xxx xxxxx b", "a two words b")
    assert [may_be_blanked(*pair) for pair in (("--max 1", "--max 5"), ("a xxxx", "b pass"), ("xxxx", "abc"))] == [
        False
    ] * 3


def test_json_stays_json():
    text = json.dumps({"password": 12345678, "token": f"a\\b\n{RANDOM}", "said": 'secret="x" token=abcdefgh"'})
    assert json.loads(Masker().blank(text))["password"] == 11111111


def test_what_is_spared_stays_and_the_rest_of_its_value_goes():
    assert Masker().sparing("cause-[a-z]{7}").blank("password=real,cause-bcdfghj") == "password=xxxxxcause-bcdfghj"
