"""The decisive run, once by hand and once through the canary; and the plan that asked for it."""

import os
import shutil

import pytest

from canary.findings.result import Verdict
from support.common import SHARED, findings, needs_shared, pid_in, red

PLAN = SHARED / "sources/observability-plan.jsonl"
no_bun = pytest.mark.skipif(bool(shutil.which("bun")), reason="the plan's t3 is blocked only where bun is missing")


def test_a_failure_is_explained_while_another_agent_is_held(project):
    project.plan("held", "broken")
    project.agent("held", "hold gate; work; succeed")
    project.agent("broken", "say 'what I did'; result true 'API Error: 400 too bad'; exit 1")
    live = project.start()
    block = live.expect(r"task broken blocked: agent-error \(API Error: 400 too bad\)\nlog: (.+)\n\| (.+)\n")
    pid_in(project.fake / "gate.pid")
    with open(block[1]) as log:
        assert log.read() == live.get("/tasks/broken/transcript").text == f"what I did\n{block[2]}\n"
    assert project.records("task.quarantined")[0]["logTail"] == block[2]
    assert project.status()["status"] == "running"
    project.release("gate")
    assert live.finish() == 1


@pytest.mark.parametrize("io", ["pty", "pipe"])
def test_the_decisive_scenario_passes_every_check(run_scenario, io):
    outcome = run_scenario("quarantine-live", io=io)
    assert {finding.verdict for finding in outcome.result.checks[:7]} == {Verdict.PASS}
    assert not red(outcome)
    history = outcome.history
    snapshot = history.holds[0].snapshot
    assert snapshot.at < max(call.ended for call in history.calls if call.task_id == "sentinel")
    assert snapshot.transcripts["t2"][0].where.startswith("http://127.0.0.1:")
    assert history.tasks[1].cause in snapshot.transcripts["t2"][0].text
    assert snapshot.journals[0].text.count("\n") > len(snapshot.lines)
    assert history.seen.exit_code == 1
    assert '"dev":true' in snapshot.journals[0].text.partition("\n")[0]
    assert "HARNESS_ENGINE_DEV" not in os.environ


def test_a_skip_in_the_decisive_scenario_is_red(run_scenario):
    outcome = run_scenario("quarantine-live", transcript=None)
    assert outcome.result.verdict is Verdict.UNKNOWN
    assert list(red(outcome)) == ["transcript-live"]
    assert run_scenario("error-result-exit-0", transcript=None).result.verdict is Verdict.PASS


def test_the_dev_switch_is_recorded_and_off_by_default(project):
    project.plan("a")
    assert project.run().returncode == 0
    build = project.records("run.started")[0]["engine"]
    assert build["dev"] is False
    assert os.path.isdir(build["source"])


CODEX = r"""#!/bin/sh
if [ "$RUNPLAN_SEAT" = coder ]; then
  for file in $(sed -n '/^# Files to change/,/^$/s/^- //p'); do
    mkdir -p "$(dirname "$file")"; echo "# $RUNPLAN_TASK_ID" >> "$file"
  done
fi
echo '{"type":"item.completed","item":{"id":"item_0","type":"agent_message","text":"STATUS: done"}}'
echo '{"type":"turn.completed","usage":{}}'
"""


@needs_shared
@no_bun
def test_the_observability_plan_runs_unchanged(project):
    (project.fake / "codex").write_text(CODEX)
    (project.fake / "codex").chmod(0o755)
    project.git("update-ref", "refs/remotes/origin/main", "HEAD")
    run = project.runplan("run", str(PLAN))
    classes = project.classes()
    assert run.returncode == 1
    assert (classes.pop("t3"), classes.pop("t10")) == ("verify-failed", "dependency-blocked")
    assert list(classes.values()) == ["done"] * 11
    tail = project.records("task.quarantined", "t3")[0]["logTail"]
    assert "bun" in tail
    assert "not found" in tail
    assert (project.root / "modules/harness/v2/run.js").read_text() == "# t1b\n# t2\n# t4\n# t7\n"


@needs_shared
@no_bun
def test_the_observability_plan_runs_through_a_scenario(run_scenario):
    overrides = [("t3", "verify-failed"), ("t10", "dependency-blocked")]
    tasks = "".join(f'[[task]]\nid = "{id_}"\nexpect = "blocked"\nclass = "{kind}"\n' for id_, kind in overrides)
    outcome = run_scenario(f'plan = "{PLAN}"\n{tasks}', agent="codex")
    assert not red(outcome)
    block = findings(outcome)["failure-block"]
    assert block.message == "t3 was explained live; t10 was explained live"
    assert "not found" in block.evidence[2]
    assert "12 of 14 tasks done" in outcome.history.seen.last_snapshot.lines[-1].text  # The sentinel is one of them.
