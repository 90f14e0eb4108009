"""What the stubs do before they take a prompt, and how they answer a schema."""

import json

import jsonschema
import pytest

from canary.agents.shaped_reply import Meaning, value_for
from canary.errors import CannotJudge
from support.common import findings, loop_profile, red
from support.refusals import REFUSED, TAKEN
from support.stub_driver import StubDriver

ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'
FILES = {"/workspace/bad.json": "{bad", "/workspace/mcp.json": '{"mcpServers": {"docs": {"command": "serve"}}}'}


@pytest.mark.parametrize(("argv", "code", "said"), REFUSED, ids=lambda value: str(value)[:40])
def test_what_the_real_cli_refuses_is_refused_and_plays_no_task(argv, code, said):
    driver = StubDriver({"id": "a"})
    output = driver.call(*argv, files=FILES)
    assert (output.code, output.stdout, said in output.stderr, driver.last.task_id) == (code, "", True, None)


@pytest.mark.parametrize("argv", TAKEN, ids=" ".join)
def test_the_value_of_a_flag_is_no_part_of_the_prompt(argv):
    driver = StubDriver({"id": "a"})
    assert (driver.call(*argv, files=FILES).code, driver.last.prompt.lstrip("- "), driver.last.notes) == (0, "go", [])


def test_a_lenient_stub_goes_on_and_keeps_the_refusal():
    driver = StubDriver({"id": "a"}, lenient=True)
    assert driver.call("claude", "-p", "- [ ] go").code == 0
    assert (driver.last.prompt, driver.last.refusal) == ("- [ ] go", "error: unknown option '- [ ] go'")


def test_mcp_servers_are_read_from_a_file():
    driver = StubDriver({"id": "a", "steps": [{"list_tools": "docs"}]})
    talk = driver.call("claude", "-p", "go", "--mcp-config", "mcp.json", files=FILES).others[0]
    assert (talk.server.argv, driver.last.asked.unattached) == (["serve"], [])


@pytest.mark.parametrize("check", ["claude auth status", "codex login status"])
def test_a_check_of_the_login_uses_up_no_task_and_can_be_made_to_fail(run_scenario, check):
    harness = loop_profile(f"{check} || exit 7; claude -p go </dev/null")
    assert red(run_scenario(ONE_TASK + "[[assert]]\ncalls = 1\n", harness)) == {}
    logged_out = "[[role]]\nname = 'login'\nargv = 'status$'\nsteps = [{ fail = 'no-key' }]\n"
    asserts = "[[assert]]\nexit = 7\n[[assert]]\nscreen = '\"loggedIn\": false|Not logged in'\n"
    assert findings(run_scenario(ONE_TASK + logged_out + asserts, harness))["scenario-holds"].verdict == "pass"


VERDICT = {
    "type": "object",
    "additionalProperties": False,
    "required": ["status", "ok", "done", "needs_review", "summary", "error", "score", "steps", "ticket"],
    "properties": {
        "status": {"enum": ["failed", "in_progress", "complete"]},
        "ok": {"type": "boolean"},
        "done": {"type": "boolean"},
        "needs_review": {"type": "boolean"},
        "summary": {"type": "string", "minLength": 3, "maxLength": 40},
        "error": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "score": {"type": "integer", "minimum": 1, "maximum": 10},
        "steps": {"type": "array", "minItems": 2, "items": {"$ref": "#/$defs/step"}},
        "ticket": {"type": "string", "pattern": "^[A-Z]{3}-[0-9]+$"},
    },
    "$defs": {
        "step": {"type": "object", "required": ["name"], "properties": {"name": {}, "next": {"$ref": "#/$defs/step"}}}
    },
}


@pytest.mark.parametrize(
    ("meaning", "expected"),
    [
        (Meaning("All of it"), ["complete", True, True, False, None]),
        (Meaning("All of it", is_all_done=False), ["in_progress", True, False, False, None]),
        (Meaning("All of it", went_well=False), ["failed", False, False, True, "All of it"]),
    ],
)
def test_a_made_up_value_fits_and_says_how_the_call_went(meaning, expected):
    value = value_for(VERDICT, meaning)
    jsonschema.validate(value, VERDICT)
    assert [value[key] for key in ("status", "ok", "done", "needs_review", "error")] == expected
    assert value["summary"] == "All of it"


def test_a_success_has_no_complaints():
    names = {"has_issues": False, "changes_requested": False, "should_retry": False, "no_errors": True, "valid": True}
    properties = {name: {"type": "boolean"} for name in names} | {"error_count": {"type": "integer", "maximum": 100}}
    assert value_for({"properties": properties, "required": list(properties)}, Meaning("")) == {
        **names,
        "error_count": 0,
    }


@pytest.mark.parametrize("schema", [{"$schema": []}, {"not": {}}, {"$ref": "#"}, {"$ref": "http://127.0.0.1:9/schema"}])
def test_a_schema_that_no_made_up_value_fits_is_said(schema):
    with pytest.raises(CannotJudge, match="Give one as `output`"):
        value_for(schema, Meaning("text"))


@pytest.mark.parametrize(("output", "expected"), [({"ok": "{{ done }}"}, {"ok": "DONE"}), (False, None)])
def test_a_scenario_gives_the_value_or_withholds_it(output, expected):
    driver = StubDriver({"id": "a", "steps": [{"result": "success", "output": output}]}, says_done="DONE")
    printed = driver.call("claude", "-p", "go", "--output-format", "json", "--json-schema", "{}").stdout
    assert json.loads(printed).get("structured_output") == expected


def test_codex_gives_the_value_as_its_last_message():
    status = {"status": VERDICT["properties"]["status"]}
    strict = {"type": "object", "properties": status, "required": ["status"], "additionalProperties": False}
    files = {"/workspace/schema.json": json.dumps(strict)}
    output = StubDriver({"id": "a"}).call("codex", "exec", "--output-schema", "schema.json", "go", files=files)
    assert json.loads(output.stdout)["status"] == "complete"
