from canary.runplan.core import messages as msg
from canary.runplan.core.records import events as ev
from support.world import World, error, reply, result, say

STAYS = [reply(say("working"), None)]
FAILS = [reply(error("no"), 1)]


def running(world):
    return [task for task, status in world.outcome().items() if status == "running"]


def finish(world, task):
    world.send(msg.Output(task, "stdout", result())).send(msg.Exited(task, 0))


def test_tasks_run_in_parallel_up_to_jobs_in_the_plans_order():
    world = World(*"cab", settings="jobs = 2", script={(task, "coder"): STAYS for task in "abc"}).start()
    assert running(world) == ["c", "a"]
    finish(world, "c")
    assert running(world) == ["a", "b"]


def test_a_task_waits_for_its_dependencies_and_for_lower_waves():
    tasks = [{"id": "a", "wave": 1}, {"id": "b", "wave": 3}, {"id": "c", "deps": ["b"]}, "free"]
    world = World(*tasks, script={(task, "coder"): STAYS for task in ("a", "b", "c", "free")}).start()
    assert running(world) == ["a", "free"]
    finish(world, "a")
    assert running(world) == ["b", "free"]


def test_a_blocked_task_settles_its_wave_and_blocks_its_dependents_at_once():
    tasks = [
        {"id": "a", "wave": 1},
        {"id": "b", "wave": 2},
        {"id": "c", "wave": 3, "deps": ["a"]},
        {"id": "d", "deps": ["c"]},
    ]
    world = World(*tasks, script={("a", "coder"): FAILS, ("b", "coder"): STAYS}).start()
    assert world.outcome() == {"a": "agent-error", "b": "running", "c": "dependency-blocked", "d": "dependency-blocked"}


def test_a_long_chain_is_blocked_without_recursion():
    tasks = [{"id": f"t{n}", "deps": [f"t{n - 1}"] if n else []} for n in range(3000)]
    world = World(*tasks, script={("t0", "coder"): FAILS}).start()
    assert len(world.of(ev.TaskQuarantined)) == 3000
    assert world.core.finished


def test_a_stall_is_marked_in_heartbeats_until_the_agent_speaks():
    world = World("a", settings="stall_s = 1", script={("a", "coder"): STAYS}).start().wait(7)
    world.send(msg.Output("a", "stdout", say("back")))
    stalled = [beat.stalled for beat in world.of(ev.AttemptHeartbeat)]
    assert stalled.count(True) >= 10
    assert stalled[-1] is False
    assert world.of(ev.AttemptHeartbeat)[-2].last_line == "working"


def test_lasting_silence_ends_as_stalled_and_steady_work_as_timeout():
    settings = "stall_s = 1\ntimeout_s = 20\nladder = []"
    world = World(
        "silent", "busy", settings=settings, script={("silent", "coder"): STAYS, ("busy", "coder"): STAYS}
    ).start()
    while world.outcome()["busy"] == "running":
        world.send(msg.Output("busy", "stdout", say("more"))).wait(0.5)
    assert world.outcome() == {"silent": "stalled", "busy": "timeout"}
    assert [attempt.duration_ms // 1000 for attempt in world.of(ev.AttemptFailed)] == [15, 20]


def test_quiet_inside_a_tool_call_is_no_stall():
    tool = b'{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t1","name":"Bash","input":{}}]}}\n'
    world = World("a", settings="stall_s = 1", script={("a", "coder"): [reply(tool, None)]}).start().wait(60)
    assert {beat.stalled for beat in world.of(ev.AttemptHeartbeat)} == {False}
    assert world.outcome() == {"a": "running"}


def test_an_agent_that_stays_after_its_result_is_stopped_and_done():
    world = World("a", script={("a", "coder"): [reply(result(), None)]}).start().wait(6)
    assert world.outcome() == {"a": "done"}
    assert world.of(ev.AttemptCompleted)[0].note == "it had to be stopped after its result"
