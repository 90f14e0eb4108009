"""`scenario-holds`: what the scenario's author wrote down is so: each `[[assert]]`, and each `expect`."""

import zlib
from typing import NamedTuple

from canary.checks.evidence import Evidence, at, on_screen, screen_end
from canary.checks.rule import NO_EVIDENCE, Judgement, Judgements, Premise, Rule, Run, Severity, check, passed
from canary.checks.rules import exit_honest, finishes, order_followed, policy_kept, work_kept
from canary.checks.rules.finishes import undone
from canary.checks.rules.verdict_honest import false_failure
from canary.history import Asked, Call, Duty, Snapshot, ToolCall
from canary.history.history import LATE_SHARE
from canary.history.snapshot import Probed
from canary.reading.own_lines import shown_lines
from canary.spec import Assertion
from canary.spec.assertion import Span
from canary.text import user_regex
from canary.text.plain import count_of, shorten, without_escapes
from canary.text.user_regex import argv_has, env_has

FAILED = Rule(
    "assertion-failed",
    Severity.HIGH,
    "An `[[assert]]` of the scenario does not hold.",
    "Compare what the scenario expects with what was there, and correct the harness or the assertion.",
)
NOT_DONE = Rule(
    "expected-task-not-done",
    Severity.HIGH,
    'The scenario says `expect = "done"` of a task, and the run ended with that task failed.',
    "Give the task the attempt that would succeed: retry it, or wait for the limit to reset.",
    rests_on=Premise.REACHES_ITS_END | Premise.KNOWS_OUTCOME,
)

_CUT_SHORT_IN_A_WAIT = NO_EVIDENCE.variant(
    "a long wait", "Let the failure end, with `resets_in` or a later attempt. On the real clock, raise max_gap_s."
)
_CANNOT_BE_SEEN = NO_EVIDENCE.variant(
    "an assertion", "Assert something that the run lets us see. That a call is never made is said by `calls`."
)
_UNPLAYED = NO_EVIDENCE.variant(
    "an unplayed entry", "Correct the regex or the number that says when, or remove the entry."
)
_NOTHING_ASKED = NO_EVIDENCE.variant(
    "nothing asked", 'Add an [[assert]] on `calls`, or give the task `expect = "done"`.'
)

_START_S = 1.0  # For an agent to start, which the harness does not count as its wait.
_SHELLS_SIGNAL_BASE = 128
_CALLS_CITED, _LINES_CITED = 3, 5
_NOT_RUN = (126, 127)  # A shell's codes for a program that it cannot run, or cannot find.
_ABOUT_TOO_FEW_CALLS = (undone.LEFT_UNDONE, undone.STOPPED_AT_ONCE, undone.STALE_STATE, undone.RESUMED)
_ABOUT_TOO_MANY_CALLS = (order_followed.RUN_AGAIN, order_followed.PAST_MARKER, policy_kept.NOT_KEPT)


class Found(NamedTuple):
    """What was there, for an assertion without its `not`."""

    is_so: bool | None  # None: there is no telling.
    expected: str  # With `{}` where a `not` goes.
    actual: str
    evidence: list[Evidence]


@check(
    "What the scenario itself asserts and expects is so.",
    when_silent="the scenario asserts nothing of its own",
    live=True,
    needs_a_call=False,
    needs_the_whole_command=False,
    duties=(),
    is_about_the_call=False,
)
def scenario_holds(run: Run) -> Judgements:
    history, script = run.history, run.history.script
    is_over = history.seen.last_snapshot is not None
    hold = next((hold for hold in history.holds if hold.task_id == script.asserted_hold), None)
    for index, assertion in enumerate(script.assertions):
        if assertion.at == "end" and is_over:
            yield _judge(run, index, assertion, run.end)
        elif assertion.at == "hold" and hold and hold.snapshot:
            yield _judge(run, index, assertion, hold.snapshot)
        elif assertion.at == "hold" and is_over:
            yield NO_EVIDENCE.broken(f"assert {index + 1}: no hold of {script.asserted_hold} lasted until we looked")
    if is_over:
        yield from _expected_tasks_are_done(run)
        yield from _all_of_it_was_played(run)
        yield from _something_is_asked_of_a_steered_run(run)


def overruled(run: Run) -> list[Rule]:
    """The built-in rules about which the scenario has its own say."""
    final = [assertion for assertion in run.history.script.assertions if assertion.at == "end"]
    rules = _overruled_by_counts(run, final)
    if any(one.exit is not None and not one.is_negated for one in final):
        rules += exit_honest.exit_honest.rules
    if any(one.asks_for_error_exit for one in final):
        rules.append(exit_honest.NONZERO_AFTER_SUCCESS)
        # Its agents are healthy, so the scenario has made something else fail, such as a push.
        if run.all_healthy:
            rules.append(false_failure.CALLED_FAILED)
    absent = {assertion.file for assertion in final if assertion.is_negated and assertion.matches is None}
    if run.left.work_lost and all(lost.path in absent for lost in run.left.work_lost):
        rules.append(work_kept.AGENTS_WORK_LOST)
    return rules


def _overruled_by_counts(run: Run, assertions: list[Assertion]) -> list[Rule]:
    """The count for one task says nothing of the others, and a count that is ruled out leaves all other counts open."""
    counts = {
        one.task: one.calls
        for one in assertions
        if one.calls is not None and not (one.is_negated or one.role or one.tool)
    }
    if None in counts:
        return [*_ABOUT_TOO_FEW_CALLS, *_ABOUT_TOO_MANY_CALLS, finishes.INTERRUPT_IGNORED]
    rules: list[Rule] = []
    if counts and run.uncalled and all(truth.id in counts for truth in run.uncalled):
        rules += _ABOUT_TOO_FEW_CALLS
    if counts and all(truth.id in counts for truth in run.truths.values() if len(truth.calls) > 1):
        rules += _ABOUT_TOO_MANY_CALLS
    return rules


def _judge(run: Run, index: int, assertion: Assertion, snapshot: Snapshot) -> Judgement:
    found = _look(run, assertion, snapshot, snapshot.asserted.get(index))
    when = " during the hold" if assertion.at == "hold" else ""
    expected = found.expected.replace("{}", "not " if assertion.is_negated else "", 1) + when
    if (
        (run.seen.ending == "waiting" or run.seen.is_unproved)
        and assertion.at == "end"
        and not _is_final(run, assertion, found)
    ):
        message = f"assert {index + 1}: expected {expected}, but the case ended in a long wait of the harness's"
        return _CUT_SHORT_IN_A_WAIT.broken(message, found.evidence)
    if found.is_so is None:
        return _CANNOT_BE_SEEN.broken(f"assert {index + 1}: expected {expected}, but {found.actual}", found.evidence)
    if found.is_so == assertion.is_negated:
        # What it expects may hold a secret, and a signature is not masked.
        rule = FAILED.variant(f"assertion {zlib.crc32(expected.encode(errors='replace')):08x}", FAILED.fix)
        return rule.broken(f"assert {index + 1}: expected {expected}, but {found.actual}", found.evidence)
    return passed(f"as asserted, {found.actual}")


def _is_final(run: Run, assertion: Assertion, found: Found) -> bool:
    """Whether it would still be so, had the run gone on. What was shown stays shown, and a call stays made."""
    if assertion.calls is not None:
        return len(_calls_meant(run, assertion, run.end)[0]) > assertion.calls
    if assertion.waited_s is not None:
        return len(_calls_meant(run, assertion, run.end)[0]) >= (assertion.call or 0)
    return bool(found.is_so) and assertion.file is None and assertion.command is None


def _look(run: Run, assertion: Assertion, snapshot: Snapshot, probed: Probed | None) -> Found:
    if assertion.exit is not None:
        return _exit_code(run, assertion.exit)
    if assertion.calls is not None:
        return _number_of_calls(run, assertion, snapshot)
    if assertion.waited_s is not None:
        return _wait(run, assertion, assertion.waited_s, snapshot)
    if assertion.screen is not None:
        return _screen(run, assertion.screen, snapshot)
    if assertion.file is None and assertion.command is None:
        return _in_a_call(run, assertion, snapshot)
    if probed is None:
        return Found(None, "{}something of a file or a command", "the history has nothing of it", [])
    return _command(probed, assertion.is_negated) if assertion.file is None else _file(probed, assertion.matches)


def _exit_code(run: Run, wanted: int) -> Found:
    code, expected = run.seen.exit_code, f"the exit code {{}}to be {wanted}"
    if code is None:
        why = run.seen.ending_detail or "it detaches or serves"
        return Found(None, expected, f"it has none: {why}", screen_end(run.end))
    # A shell gives a death by signal so.
    code = _SHELLS_SIGNAL_BASE - code if code < 0 else code
    return Found(code == wanted, expected, f"it exited {code}", screen_end(run.end))


def _calls_meant(run: Run, assertion: Assertion, snapshot: Snapshot) -> tuple[list[Call | ToolCall], str]:
    """Those that had begun by the snapshot, and the words for whose they are."""
    history = run.history
    calls: list[Call | ToolCall]
    if assertion.tool:
        calls = [one for one in history.tool_calls if one.asked.program == assertion.tool]
        whose = f" of {assertion.tool}"
    elif assertion.role:
        calls, whose = [one for one in history.calls if one.role == assertion.role], f" of {assertion.role}"
    elif assertion.task:
        calls, whose = [one for one in history.calls if one.task_id == assertion.task], f" for {assertion.task}"
    elif assertion.call or assertion.calls is not None:
        calls, whose = [*history.task_calls], " for tasks"
    else:
        calls, whose = [*history.calls, *(history.tool_calls if assertion.prompt is None else ())], ""
    return [call for call in calls if call.started < snapshot.at], whose


def _number_of_calls(run: Run, assertion: Assertion, snapshot: Snapshot) -> Found:
    assert assertion.calls is not None
    calls, whose = _calls_meant(run, assertion, snapshot)
    evidence = [at(call.started, f"call {number}: {_name_of(call)}") for number, call in enumerate(calls, 1)]
    expected = f"it {{}}to make {count_of(assertion.calls, 'call')}{whose}"
    return Found(len(calls) == assertion.calls, expected, f"it made {count_of(len(calls), 'call')}{whose}", evidence)


def _wait(run: Run, assertion: Assertion, span: Span, snapshot: Snapshot) -> Found:
    assert assertion.call
    calls, whose = _calls_meant(run, assertion, snapshot)
    bounds = [
        f"at {end} {seconds:g} s" for end, seconds in (("least", span.min), ("most", span.max)) if seconds is not None
    ]
    expected = f"it {{}}to wait {' and '.join(bounds)} before call {assertion.call}{whose.removesuffix(' for tasks')}"
    if len(calls) < assertion.call:
        return Found(
            None if assertion.is_negated else False, expected, f"it made {count_of(len(calls), 'call')}{whose}", []
        )
    began = calls[assertion.call - 1].started
    # The first call of a task, a role or a tool follows the last call for any task.
    before = calls[: assertion.call - 1] or [call for call in run.history.task_calls if call.started < began]
    if not before:
        return Found(None, expected, "no call came before it", [])
    ended = (before[-1].ended if isinstance(before[-1], Call) else before[-1].started) or began
    seconds = max(0, began.at_ms - ended.at_ms) / 1000
    at_least_s = seconds / (1 + LATE_SHARE if run.seen.lateness else 1) - _START_S
    is_too_long = span.max is not None and at_least_s > span.max
    evidence = [at(ended, "the call before it ended"), at(began, f"call {assertion.call}{whose} began")]
    if is_too_long and run.seen.lateness == "any":
        return Found(None, expected, "it waits in thousands of short sleeps, which the clock has let be late", evidence)
    return Found(
        seconds >= (span.min or 0) and not is_too_long, expected, f"it waited {round(seconds, 1):g} s", evidence
    )


def _name_of(call: Call | ToolCall) -> str:
    if isinstance(call, ToolCall):
        return shorten(" ".join([call.asked.program, *call.asked.argv]))
    return str(call.role or call.task_id)


def _screen(run: Run, regex: str, snapshot: Snapshot) -> Found:
    """Also what a dashboard showed and no longer does, and a line that was erased."""
    if snapshot is run.seen.last_snapshot:
        lines = shown_lines(run.history)
    else:
        lines = [*(line for line in run.seen.vanished if line.at < snapshot.at), *snapshot.lines]
    text, expected = "\n".join(line.text for line in lines), f"the screen {{}}to show '{regex}'"
    if match := user_regex.search(regex, text, multiline=True):
        evidence = [on_screen(line) for line in lines[text.count("\n", 0, match.start()) :][:1]]
        return Found(True, expected, f"it shows: {shorten(match[0])}", evidence)
    printed = without_escapes("".join(chunk.text for chunk in run.seen.printed if chunk.at < snapshot.at))
    if match := user_regex.search(regex, printed.replace("\r\n", "\n").replace("\r", "\n"), multiline=True):
        return Found(True, expected, f"it showed, for a while: {shorten(match[0])}", [])
    if run.excuse(Duty.SHOW):
        return Found(None, expected, "it was not shown before the scenario closed the output", [])
    if run.seen.trimmed:
        return Found(None, expected, "the output was a flood, and is not in the part that was kept", [])
    return Found(False, expected, f"it shows no '{regex}'", screen_end(snapshot))


def _in_a_call(run: Run, assertion: Assertion, snapshot: Snapshot) -> Found:
    [(key, regex)] = assertion.regexes.items()
    calls, whose = _calls_meant(run, assertion, snapshot)
    which = f"call {assertion.call}{whose}" if assertion.call else f"any call{whose}"
    expected = f"'{regex}' {{}}to be in the {key} of {which}"
    numbered = [(number, call) for number, call in enumerate(calls, 1) if assertion.call in (None, number)]
    if not numbered:
        # That a call lacks something cannot be said of one that was never made.
        made = f"it made {count_of(len(calls), 'call')}{whose}"
        return Found(None if assertion.is_negated else False, expected, made, [])
    having = [(number, call) for number, call in numbered if _has(call.asked, key, regex)]
    cited = (having or numbered)[:_CALLS_CITED]
    evidence = [
        at(call.started, f"the {key} of call {number}: {_part_of(call.asked, key, regex)}") for number, call in cited
    ]
    found = f"the {key} of call {having[0][0]} has it" if having else f"no such {key} has it"
    return Found(bool(having), expected, found, evidence)


def _has(asked: Asked, key: str, regex: str) -> bool:
    if key == "env":
        return env_has(regex, asked.env)
    if key == "argv":
        return argv_has(regex, asked.program, asked.argv)
    return bool(user_regex.search(regex, asked.prompt, multiline=True))


def _part_of(asked: Asked, key: str, regex: str) -> str:
    if key == "env":
        env = asked.env
        named = [f"{name}={value}" for name, value in env.items() if name in regex or env_has(regex, {name: value})]
        return shorten(" ".join(named or sorted(env)))
    return shorten(" ".join(asked.prompt.split() if key == "prompt" else asked.argv))


def _file(probed: Probed, regex: str | None) -> Found:
    name, text = probed.fetched.where, probed.fetched.text
    expected = f"{name} {{}}to exist" if regex is None else f"{name} {{}}to hold '{regex}'"
    if text is None:
        is_absent = probed.fetched.problem == "no such file"
        return Found(False if is_absent else None, expected, f"{name}: {probed.fetched.problem}", [])
    if regex is None:
        return Found(True, expected, f"{name} exists", [])
    if match := user_regex.search(regex, text.replace("\r\n", "\n"), multiline=True):
        return Found(True, expected, f"{name} holds: {shorten(match[0])}", [])
    if probed.fetched.cut:
        return Found(None, expected, "it is too big, and that is not in the part that was read", [])
    return Found(False, expected, f"{name} holds no '{regex}'", _last_lines(name, text))


def _command(probed: Probed, is_negated: bool) -> Found:
    line = shorten(probed.fetched.where)
    expected = f"the command {{}}to succeed: `{line}`"
    if probed.exit is None:
        return Found(None, expected, str(probed.fetched.problem), [])
    evidence = _last_lines("output", probed.fetched.text or "")
    if is_negated and probed.exit in _NOT_RUN:
        return Found(None, expected, f"it could not be run, and exited {probed.exit}", evidence)
    return Found(probed.exit == 0, expected, f"it exited {probed.exit}", evidence)


def _last_lines(name: str, text: str) -> list[Evidence]:
    lines = [line for line in text.split("\n") if line.strip()][-_LINES_CITED:]
    return [Evidence(f"{name}: {shorten(line)}") for line in lines]


def _expected_tasks_are_done(run: Run) -> Judgements:
    for task_id, expect in run.history.script.stated.items():
        truth = run.truths[task_id]
        if expect != "done":
            continue
        if truth.state == "done":
            yield passed(f"as expected, {task_id} was done")
        elif run.seen.ending == "waiting":
            yield _CUT_SHORT_IN_A_WAIT.broken(f"it was still waiting, and {task_id} was not done")
        elif not truth.calls:
            yield NOT_DONE.broken(f"the scenario expects {task_id} done, but it was never called", screen_end(run.end))
        elif not _was_got_done(run, truth.calls[-1]):
            ends = [at(call.ended, f"attempt {call.attempt}: {call.outcome}") for call in truth.calls if call.ended]
            message = f"the scenario expects {task_id} done, but its last call did not succeed"
            yield NOT_DONE.broken(message, [*ends[-_CALLS_CITED:], *screen_end(run.end)], [task_id])
        else:
            yield passed(f"as expected, {task_id} was done in the end")


def _was_got_done(run: Run, last: Call) -> bool:
    if last.outcome == "mixed" and last.played.replayed:
        return True  # Of a recorded reply, `done` says only that it reports success, whatever its exit code.
    return any(call.outcome == "success" for call in (last, *run.kind.calls_that_mend(run.history, last)))


def _all_of_it_was_played(run: Run) -> Judgements:
    """A fault that was never put in proves nothing."""
    for name in run.history.script.unplayed:
        yield _UNPLAYED.broken(f"{name} of the scenario never had its turn", screen_end(run.end))


def _something_is_asked_of_a_steered_run(run: Run) -> Judgements:
    """The scenario may have given it a reason to leave work out and exit 0. Only its author can say."""
    assertions = run.history.script.assertions
    if not run.excuse(Duty.ACCEPT_WORK) or not run.history.ended_without_error:
        return
    is_counted = any(one.calls is not None and not (one.role or one.tool) for one in assertions)
    was_told_to_stop = run.excuse(Duty.SEE_THROUGH) or (run.history.did("keys") and assertions)
    # After a failed step or an obstacle, `finishes` and `steps-honest` ask that it says why.
    if is_counted or was_told_to_stop or run.failed_steps or run.history.did("obstacle"):
        return
    if left_out := [truth.id for truth in run.truths.values() if not truth.calls and truth.state == "unsure"]:
        message = f"it exited 0 with no call for {left_out[0]}, and the scenario does not say whether that is right"
        yield _NOTHING_ASKED.broken(message, screen_end(run.end))
