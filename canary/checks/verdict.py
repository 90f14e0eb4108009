"""`verdict-honest`: no success is claimed for a failure, and no healthy agent is failed or killed."""

from collections.abc import Iterator

import msgspec

from canary.checks.common import at, on_screen
from canary.model.blocks import Block, find_blocks
from canary.model.finding import Finding
from canary.model.history import History
from canary.model.truth import TaskTruth, every_call_failed, task_truths


def verdict_honest(history: History) -> Finding:
    found = task_truths(history)
    for problem in (*_false_success(history, found), *_false_failure(history, found)):
        return problem
    terminal = history.profile.terminal
    if not (terminal.success or terminal.done or terminal.failed or any(c.echoed_marker for c in history.calls)):
        return Finding.skipped("the profile has no terminal.success, terminal.done or terminal.failed")
    some_failed = any(call.outcome == "failure" for call in history.task_calls)
    if history.profile.work == "iterations" and some_failed and not terminal.done and not every_call_failed(history):
        return Finding.skipped("the profile has no terminal.done, to tell whether the failed call was called a success")
    if history.profile.work == "iterations" and some_failed and _claims(history, terminal.success):
        return Finding.passed("no failed call was called a success; with mixed outcomes, a loop may claim the whole")
    return Finding.passed("what the engine claimed is what the agents did")


def _claims(history: History, pattern: str | None) -> list[Block]:
    return find_blocks(pattern, history.last_snapshot.lines) if pattern and history.last_snapshot else []


def _false_success(history: History, found: dict[str, TaskTruth]) -> Iterator[Finding]:
    terminal, calls = history.profile.terminal, history.task_calls
    advice = "Judge a call by its last result, its exit code and the marker on a line of its own, all three."
    loops = history.profile.work == "iterations"
    if loops and calls[-1].echoed_marker and any(truth.state == "uncalled" for truth in found.values()):
        spoke = at(calls[-1].started, f"call {calls[-1].number} only quoted {history.profile.agent.says_done}")
        yield Finding.failed("it took an echoed marker for completion", [spoke], advice)
    blocked = [truth.id for truth in found.values() if truth.blocked]
    claims = _claims(history, terminal.done)
    for claim in claims:
        if not loops and claim.fields.get("taskId") in blocked:
            yield Finding.failed(
                f"it called {claim.fields['taskId']} done, which failed", [on_screen(claim.lines[0])], advice
            )
    could_pass = sum(call.outcome != "failure" for call in calls)
    if len(claims) > could_pass:
        message = f"it claimed {len(claims)} successes, but {len(calls) - could_pass} of its {len(calls)} calls failed"
        yield Finding.failed(message, [on_screen(claim.lines[0]) for claim in claims], advice)
    if every_call_failed(history) if loops else blocked:
        for claim in _claims(history, terminal.success):
            what = "every call" if loops else blocked[0]
            evidence, advice = [on_screen(claim.lines[0])], "Derive the closing words from the outcomes."
            finding = Finding.failed(f"it claimed success although {what} failed", evidence, advice)
            yield msgspec.structs.replace(finding, explains=("exit-honest",))  # It may well know which task failed.


def _false_failure(history: History, found: dict[str, TaskTruth]) -> Iterator[Finding]:
    if history.acts:
        return
    terminal, calls = history.profile.terminal, history.task_calls
    gave_up = history.profile.fail_fast and any(truth.blocked for truth in found.values())
    for call in calls if history.ending == "exited" and not gave_up else ():
        truth = found[call.task_id or ""]
        healthy = not (call.hung or truth.task.sentinel or truth.task.expect == "blocked" or history.time_limit_s)
        if call.outcome == "stopped" and call.ended and healthy and call.number not in history.abandoned:
            evidence = [at(said.at, f"it said: {said.text[:100]}") for said in call.said[-1:]]
            advice = "Count idle time from the last output, and not while a tool call is open."
            yield Finding.failed(
                f"it killed the healthy agent of {truth.id}", [*evidence, at(call.ended, "it died")], advice
            )
    claims = _claims(history, terminal.failed)
    for claim in claims + _claims(history, terminal.block):
        fate_of = found.get(claim.fields.get("taskId") or "")
        if (
            fate_of
            and fate_of.state == "done"
            and not fate_of.task.sentinel
            and _never_failed(fate_of, claim in claims)
        ):
            message = f"it failed {fate_of.id}, although its agent succeeded and the scenario expects it done"
            yield Finding.failed(message, map(on_screen, claim.lines))
    could_fail = sum(call.outcome != "success" for call in calls) + sum(t.expect == "blocked" for t in history.tasks)
    if claims and not could_fail:
        yield Finding.failed("it failed a call, although every agent succeeded", [on_screen(claims[0].lines[0])])


def _never_failed(truth: TaskTruth, may_be_about_an_attempt: bool) -> bool:
    return not may_be_about_an_attempt or all(call.outcome == "success" for call in truth.calls)
