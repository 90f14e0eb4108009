"""Crashes, interrupts and a journal that cannot be written."""

import resource
import shlex
import signal
import sys

import pytest
from msgspec.structs import replace

from canary.runplan.core import messages as msg
from canary.runplan.core.records import events as ev
from support.common import alive, pid_in, until
from support.world import World, error, fold, reply, result, say


def timeline():
    script = {("bad", "coder"): [reply(error("no"), 1)], ("unfit", "check"): [reply(b"no\n", 1)]}
    tasks = ["good", "bad", "unfit", {"id": "after", "deps": ["good"]}, {"id": "starved", "deps": ["bad"]}]
    return World(*tasks, meta={"checks": ["lint"]}, script=script).start()


def test_the_runplans_state_is_the_fold_of_its_journal():
    world = timeline()
    assert fold(world.records) == world.core.context.run


def test_a_crash_at_any_record_resumes_to_the_same_end_and_redoes_no_finished_task():
    whole = timeline()
    for upto in range(1, len(whole.records) + 1):
        world = timeline()
        finished = {record.task_id for record in world.of((ev.TaskDone, ev.TaskQuarantined)) if record.seq <= upto}
        world.spawns.clear()
        world.resume(upto)
        assert world.outcome() == whole.outcome(), upto
        assert not finished & {spawn.task_id for spawn in world.spawns}
        assert [record.seq for record in world.records] == list(range(1, len(world.records) + 1))
        assert len(world.of(ev.FixRung)) == len(world.of(ev.Decision)) == len(whole.of(ev.Decision))
        assert len(world.of(ev.AttemptStarted)) == len(world.of((ev.AttemptCompleted, ev.AttemptFailed)))
        assert len({attempt.log_path for attempt in world.of(ev.AttemptStarted)}) == len(world.of(ev.AttemptStarted))


def test_an_interrupt_blocks_what_runs_and_leaves_the_rest_for_a_resume():
    world = World("a", {"id": "b", "deps": ["a"]}, script={("a", "coder"): [reply(say("so far"), None)]}).start()
    world.send(msg.Interrupt("SIGINT"))
    assert world.outcome() == {"a": "interrupted", "b": "pending"}
    assert (world.of(ev.TaskQuarantined)[0].log_tail, world.records[-1].status) == ("so far", "failed")
    world.script.clear()
    assert world.resume().outcome() == {"a": "done", "b": "done"}
    assert not world.of(ev.FixRung)


def test_retry_frees_a_task_and_those_that_only_it_had_blocked():
    script = {(task, "coder"): [reply(error("no"), 1)] for task in "ab"}
    world = World("a", "b", {"id": "c", "deps": ["a"]}, {"id": "d", "deps": ["a", "b"]}, script=script).start()
    world.script.clear()
    assert world.resume(retry=["a"]).outcome() == {
        "a": "done",
        "b": "agent-error",
        "c": "done",
        "d": "dependency-blocked",
    }


@pytest.fixture
def held(project):
    """Task a has landed, and the agent of b is held with a child. Both ignore SIGTERM."""
    project.plan("a", {"id": "b", "deps": ["a"]})
    first = """trap '' TERM INT; env -i sleep 600 & echo $! > "$FAKE/child.pid"; hold gate"""
    project.agent("b", f'if [ "$nth" = 1 ]; then {first}; fi; work; succeed')
    live = project.start()
    return live, [pid_in(project.fake / "gate.pid"), pid_in(project.fake / "child.pid")]


def test_resume_after_sigkill_and_a_torn_line(project, held):
    live, pids = held
    run_id = project.run_folder.name
    assert "is still going" in project.runplan("resume", run_id).stderr
    live.process.kill()
    live.finish()
    with (project.run_folder / "journal.jsonl").open("a") as journal:
        journal.write('{"kind":"task.done","taskId":"b","se')
    status = project.status()
    assert (status["status"], project.classes()) == ("failed", {"a": "done", "b": "interrupted"})
    assert all(map(alive, pids))

    assert project.runplan(*shlex.split(status["next_actions"][0]["command"])[1:]).returncode == 0
    assert not any(map(alive, pids))
    assert [call.split()[0] for call in project.calls() if " coder " in call] == ["a", "b", "b"]
    assert [record["seq"] for record in project.records()] == list(range(1, len(project.records()) + 1))
    assert project.records("run.resumed")[0]["tornBytes"] == 36
    assert (project.root / "b.txt").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_every_agent_and_child_and_settles(project, held, number):
    live, pids = held
    live.process.send_signal(number)
    assert live.finish() == 1
    assert not any(map(alive, pids))
    assert f"task b blocked: interrupted (the run was stopped by {number.name}" in live.printed
    assert project.records()[-1]["status"] == "failed"


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_journal_write_that_fails_stops_the_run_loudly(project):
    project.plan("a", "b")
    project.agent("a", "hold first; work; succeed")
    project.agent("b", "hold second")
    live = project.start()
    pids = [pid_in(project.fake / f"{name}.pid") for name in ("first", "second")]
    until(lambda: len(project.records("attempt.heartbeat")) >= 2)
    size = (project.run_folder / "journal.jsonl").stat().st_size
    resource.prlimit(live.process.pid, resource.RLIMIT_FSIZE, (size + 10, resource.RLIM_INFINITY))
    project.release("first")
    assert live.finish() == 1
    assert "journal.jsonl: File too large" in live.printed
    assert "task a done" not in live.printed
    assert not any(map(alive, pids))
    assert project.status()["status"] == "failed"


def test_a_retry_reads_the_mended_plan(project):
    project.plan({"id": "a", "verify": []})
    assert project.run().returncode == 1
    command = project.records("task.quarantined")[0]["next_actions"][-1]["command"]
    project.plan("a")
    assert project.runplan(*shlex.split(command)[1:]).returncode == 0


def test_what_a_runplan_of_version_1_had_checked_is_checked_again():
    world = World("a", script={("a", "review"): [reply(code=None), reply(result())]}).start()
    world.records[0] = replace(world.records[0], version=1)
    world.resume().resume(upto=world.of(ev.RunResumed)[0].seq)  # The first resume dies at once.
    assert world.outcome() == {"a": "done"}
    assert len(world.of(ev.VerifyPassed)) == 2
