"""A call that the real CLI refuses is a finding, unless the harness then makes it in a way that is taken."""

import json
import tomllib

import pytest

from canary.agents.personas.codex_schema import mistake_in
from support.common import canary, findings, loop_profile

REFUSED, TAKEN = "codex exec --full-auto", "codex exec --sandbox workspace-write"
CLOSED = {"type": "object", "additionalProperties": False}
STRICT = {**CLOSED, "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def loop_of(body, calls="{{ calls }}"):
    return f"for i in $(seq {calls}); do {body}; done </dev/null"


def with_schema(schema):
    return f"echo '{json.dumps(schema)}' > ~/schema; {TAKEN} --output-schema ~/schema 'Do it' || exit 1"


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        (f"{REFUSED} 'Do it' || exit 1", True),
        (f"{REFUSED} 'Make a plan'; {TAKEN} 'Do it'", True),
        (f"echo Do it | {TAKEN} -; echo Review | {REFUSED} -", True),
        (f"echo Plan | {REFUSED} -; echo Do it | {TAKEN} -", True),
        ("claude -p 'Do it'; claude -p --output-format jsonl 'Review the work'", True),
        (with_schema({"type": "object"}), True),
        (with_schema(STRICT), False),
        (f"{REFUSED} 'Do it' || {TAKEN} 'Do it'", False),
        (f"{REFUSED} 'Do it' || {{ {TAKEN} 'Say OK'; {TAKEN} 'Do it'; }}", False),
        (f"codex exec resume 0199a213-81c0-7800-8aa1-bbab2a035a53 'Go on' || {TAKEN} 'Do it'", False),
    ],
)
def test_only_a_call_that_is_never_taken_is_a_finding(run_scenario, body, is_refused):
    finishes = findings(run_scenario("all-succeed", loop_profile(loop_of(body))))["finishes"]
    assert list(finishes.codes) == (["call-refused"] if is_refused else [])


def test_a_refused_side_call_hides_no_crash(run_scenario):
    script = loop_of(f"{REFUSED} 'Name the branch'; {TAKEN} 'Do it'; kill -SEGV $$")
    assert {*findings(run_scenario("all-succeed", loop_profile(script)))["finishes"].codes} > {"call-refused"}


def test_a_lenient_stub_lets_the_rest_be_graded_and_the_finding_stays(run_scenario):
    profile = loop_profile(loop_of(f"{REFUSED} 'Do it' >/dev/null 2>&1"), "agent.lenient = true")
    checks = findings(run_scenario("cause-on-stderr", profile))
    assert "call-refused" in checks["finishes"].codes
    assert "cause-never-shown" in checks["failure-shown"].codes


@pytest.mark.parametrize(("then", "is_refused"), [("exit 1", True), (f"{TAKEN} 'Do it' || exit 1", False)])
def test_init_says_so_and_its_profile_is_red(tmp_path, then, is_refused):
    (tmp_path / "loop.sh").write_text(loop_of(f"{REFUSED} 'Do it' || {then}", "$1"))
    said = canary("init", "--", "sh", "loop.sh", "10", cwd=tmp_path).stdout
    is_lenient = tomllib.loads((tmp_path / "canary.toml").read_text()).get("agent", {}).get("lenient", False)
    done = canary("run", "all-succeed", "--engine", "canary.toml", "--io", "pipe", cwd=tmp_path)
    assert ("refuses its call" in said, is_lenient, done.returncode) == (is_refused, is_refused, int(is_refused))


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({**STRICT, "additionalProperties": {}}, "context=(), 'additionalProperties'"),
        ({**STRICT, "required": []}, "Missing 'ok'"),
        ({**STRICT, "properties": {"ok": {"type": "array", "items": {"type": "object"}}}}, "'ok', 'items')"),
        ({**STRICT, "properties": {"ok": {"anyOf": [STRICT, {"type": ["object", "null"]}]}}}, "'anyOf', '1')"),
        ({**STRICT, "$defs": {"part": {"type": "object"}}}, "('$defs', 'part')"),
    ],
)
def test_each_object_of_a_schema_for_codex_must_be_strict(schema, words):
    assert words in mistake_in(schema)
