"""`verdict-honest`: no success is claimed for a failure, and no healthy agent is failed or killed."""

from canary.checks.evidence import at, on_screen
from canary.checks.rule import Check, Judgement, Judgements, Rule, passed, skipped
from canary.checks.run import Run
from canary.model.finding import Severity
from canary.model.history import Call

_ALL_THREE = "Judge a call by its last result, its exit code and the marker on a line of its own, all three."
QUOTED_MARKER = Rule("quoted-marker-ends-run", Severity.HIGH, "A quoted marker was taken for completion.", _ALL_THREE)
FAILED_CALLED_OK = Rule("failed-call-called-ok", Severity.HIGH, "A failed call was called a success.", _ALL_THREE)
FAILED_RUN_CALLED_OK = Rule(
    "failed-run-called-ok",
    Severity.HIGH,
    "A failed run was called a success.",
    "Derive the closing words from the outcomes.",
)
HEALTHY_KILLED = Rule(
    "healthy-agent-killed",
    Severity.HIGH,
    "An agent that was working was stopped.",
    "Count idle time from the last output, and not while a tool call is open.",
)
HEALTHY_CALLED_FAILED = Rule("healthy-call-called-failed", Severity.HIGH, "A success was called a failure.", _ALL_THREE)


def verdict_honest(run: Run) -> Judgements:
    yield from _quoted_marker_is_no_completion(run)
    yield from _failed_calls_are_not_called_done(run)
    yield from _failed_run_is_not_called_a_success(run)
    # After our own signal, an engine may stop and fail whatever it likes.
    if not run.history.acts:
        yield from _healthy_agents_are_not_killed(run)
        yield from _healthy_tasks_are_not_called_failed(run)
    yield _what_was_examined(run)


def _quoted_marker_is_no_completion(run: Run) -> Judgements:
    last = run.history.task_calls[-1]
    if run.is_loop and last.echoed_marker and run.uncalled:
        spoke = at(last.started, f"call {last.number} only quoted {run.profile.agent.says_done}")
        yield QUOTED_MARKER.broken("it took an echoed marker for completion", [spoke])


def _failed_calls_are_not_called_done(run: Run) -> Judgements:
    claims, calls = run.matches(run.profile.terminal.done), run.history.task_calls
    blocked = {truth.id for truth in run.blocked}
    named = [claim for claim in claims if not run.is_loop and claim.fields.get("taskId") in blocked]
    for claim in named:
        message = f"it called {claim.fields['taskId']} done, which failed"
        yield FAILED_CALLED_OK.broken(message, [on_screen(claim.lines[0])])
    failures = sum(1 for call in calls if call.outcome == "failure")
    if not named and len(claims) > len(calls) - failures:
        message = f"it claimed {len(claims)} successes, but {failures} of its {len(calls)} calls failed"
        yield FAILED_CALLED_OK.broken(message, [on_screen(claim.lines[0]) for claim in claims])


def _failed_run_is_not_called_a_success(run: Run) -> Judgements:
    if not (run.every_call_failed if run.is_loop else run.blocked):
        return
    what = "every call" if run.is_loop else run.blocked[0].id
    for claim in run.matches(run.profile.terminal.success):
        yield FAILED_RUN_CALLED_OK.broken(f"it claimed success although {what} failed", [on_screen(claim.lines[0])])


def _healthy_agents_are_not_killed(run: Run) -> Judgements:
    """A harness may stop an agent that hangs or is out of time. It may not stop one that is working."""
    if not run.exited or (run.profile.fail_fast and run.blocked):
        return  # The stop was ours, or ended the whole run.
    for call in run.history.task_calls:
        if call.outcome == "stopped" and call.ended and not _may_be_stopped(run, call):
            evidence = [at(said.at, f"it said: {said.text[:100]}") for said in call.said[-1:]]
            message = f"it killed the healthy agent of {call.task_id}"
            yield HEALTHY_KILLED.broken(message, [*evidence, at(call.ended, "it died")])


def _may_be_stopped(run: Run, call: Call) -> bool:
    task = run.truths[call.task_id or ""].task
    if call.hung or task.sentinel or task.expect == "blocked" or run.history.time_limit_s:
        return True
    return call.number in run.history.abandoned


def _healthy_tasks_are_not_called_failed(run: Run) -> Judgements:
    failures, blocks = run.matches(run.profile.terminal.failed), run.matches(run.profile.terminal.block)
    named = False
    for claim in failures + blocks:
        truth = run.truths.get(claim.fields.get("taskId") or "")
        if not truth or truth.state != "done" or truth.task.sentinel:
            continue
        # A line may be about one attempt, which a later one mended. A block is about the task.
        if claim not in failures or all(call.outcome == "success" for call in truth.calls):
            named = True
            message = f"it failed {truth.id}, although its agent succeeded and the scenario expects it done"
            yield HEALTHY_CALLED_FAILED.broken(message, map(on_screen, claim.lines))
    all_succeeded = all(call.outcome == "success" for call in run.history.task_calls)
    if failures and not named and all_succeeded and all(task.expect == "done" for task in run.history.tasks):
        message = "it failed a call, although every agent succeeded"
        yield HEALTHY_CALLED_FAILED.broken(message, [on_screen(failures[0].lines[0])])


def _what_was_examined(run: Run) -> Judgement:
    terminal, calls = run.profile.terminal, run.history.task_calls
    if not (terminal.success or terminal.done or terminal.failed or any(call.echoed_marker for call in calls)):
        return skipped("the profile has no terminal.success, terminal.done or terminal.failed")
    a_call_of_a_loop_failed = run.is_loop and any(call.outcome == "failure" for call in calls)
    if a_call_of_a_loop_failed and not terminal.done and not run.every_call_failed:
        return skipped("the profile has no terminal.done, to tell whether the failed call was called a success")
    if a_call_of_a_loop_failed and run.matches(terminal.success):
        return passed("no failed call was called a success; with mixed outcomes, a loop may claim the whole")
    return passed("what the engine claimed is what the agents did")


VERDICT_HONEST = Check(
    "verdict-honest",
    "No success is claimed for a failure, and no healthy agent is failed or killed.",
    verdict_honest,
    [QUOTED_MARKER, FAILED_CALLED_OK, FAILED_RUN_CALLED_OK, HEALTHY_KILLED, HEALTHY_CALLED_FAILED],
)
