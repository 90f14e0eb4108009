"""The worked example of docs/debugging.md: from a scenario that is red now and then, to a confirmed cause."""

from pathlib import Path

from support.probe import connect

PROFILE = """version = 1
name = "loop"
command = ["{{ python }}", "{{ profile_dir }}/loop.py"]
work = "iterations"
sandbox = false  # It keeps its count of turns beside itself.
"""

SCENARIO = """version = 1
sentinel = false

[[task]]
id = "build"
steps = [{ stderr = "Error: {{ cause }}\\n" }, { exit = 1 }]
expect = "blocked"
"""

# It turns to its other account after each error on stderr, and the spare one's settings are out of date.
HARNESS = """import subprocess, sys, time
from pathlib import Path
# SNIPPET
turns = Path(__file__).with_name("turns")
account = [{"name": "main", "errors": "show"}, {"name": "spare", "errors": "off"}][len(turns.read_text()) % 2]
agent = subprocess.run(["claude", "-p", "Build it"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
# AFTER THE AGENT
if agent.stderr:
    turns.write_text(turns.read_text() + ".")
if agent.returncode and account["errors"] == "show":
    print("the agent failed:", agent.stderr, flush=True)
sys.exit(agent.returncode)
"""


def test_an_intermittent_bug_goes_from_a_red_scenario_to_an_exported_cause(tmp_path):
    for name, text in {"canary.toml": PROFILE, "build.toml": SCENARIO, "loop.py": HARNESS, "turns": "."}.items():
        (tmp_path / name).write_text(text)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with connect(elsewhere) as probe:
        probe("probe_server_start", dataDir=str(tmp_path))
        session = probe("debug_session_create", title="A failure's cause is sometimes not shown")["sessionId"]
        case = {"sessionId": session, "scenario": "build.toml", "engine": "canary.toml"}

        red = probe("execution_run", **case)
        (finding,) = probe(red["next_actions"][0]["tool"], **red["next_actions"][0]["arguments"])["logs"]
        assert (finding["source"], "never reached the terminal" in finding["message"]) == ("failure-shown", True)

        lost, muted = (
            probe("hypothesis_create", sessionId=session, statement=statement)["hypothesisId"]
            for statement in ("The agent's stderr is sometimes lost", "A setting sometimes turns errors off")
        )
        calls = (
            f'probe("agent ended", {{"stderr": agent.stderr, "time": time.time()}}, "{lost}", "loop.py:agent")\n'
            f'probe("settings", {{"errors": account["errors"]}}, "{muted}", "loop.py:report")'
        )
        snippet = probe("instrumentation_get_contract", language="python")["snippets"]["python"]
        (tmp_path / "loop.py").write_text(HARNESS.replace("# SNIPPET", snippet).replace("# AFTER THE AGENT", calls))

        runs = probe("execution_run", **case, repeat=4)
        assert [one["status"] for one in runs["executions"]] == ["passed", "failed"] * 2
        compared = probe(runs["next_actions"][0]["tool"], **runs["next_actions"][0]["arguments"])
        first = compared["firstDifference"]
        assert (first["source"], first["keys"], first["failing"]["data"]) == (
            "loop.py:report",
            ["errors"],
            {"errors": "off"},
        )

        failing = compared["failing"]
        assert "Error: cause-" in probe.logs(failing[0], hypothesisId=lost)[0]["data"]["stderr"]
        probe("hypothesis_update", hypothesisId=lost, status="refuted", evidence="stderr arrives", executionIds=failing)
        probe(
            "hypothesis_update", hypothesisId=muted, status="confirmed", evidence="errors is off", executionIds=failing
        )

        (tmp_path / "loop.py").write_text(HARNESS.replace('"off"', '"show"'))
        assert {one["status"] for one in probe("execution_run", **case, repeat=2)["executions"]} == {"passed"}
        resolved = probe("debug_session_resolve", sessionId=session, rootCause="The <spare> account", fix="Set it")
        exported = probe("knowledge_base_export", sessionId=session)

    text = Path(exported["path"]).read_text()
    assert (Path(exported["path"]).parent, "warning" in resolved) == (tmp_path / ".log-probe" / "knowledge-base", False)
    assert "### Confirmed: A setting sometimes turns errors off" in text
    assert ("The \\<spare\\> account" in text, f"`{failing[0]}`" in text, list(elsewhere.iterdir())) == (True, True, [])
