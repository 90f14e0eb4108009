"""`exit-honest` and `finishes`: how the run ended."""

import re
import signal

from canary.checks.common import at, on_screen, screen_end
from canary.model.finding import Finding
from canary.model.history import History, Line
from canary.model.plain import plain
from canary.model.truth import TaskTruth, every_call_failed, task_truths

# How Python, Go, Rust, Node.js and the JVM begin or end the report of an uncaught error.
_CRASH = re.compile(
    r"^[\W\s]*Traceback \(most recent call last\)|^goroutine \d+ \[running\]|^thread '.*' .*panicked at"
    r"|^Node\.js v\d|^Exception in thread "
)
_LINES_AFTER_CRASH_MAX = 3
_MESSAGE_LINES_MAX = 30


def exit_honest(history: History) -> Finding:
    code = history.exit_code
    if code is None or history.last_snapshot is None:
        return Finding.skipped("the engine did not exit, which `finishes` reports")
    found = list(task_truths(history).values())
    if history.profile.work == "iterations":
        trouble = "every call failed" if every_call_failed(history) else None
        all_well = all(call.outcome == "success" for call in history.task_calls)
    else:
        blocked = [truth.id for truth in found if truth.blocked]
        trouble = f"{', '.join(blocked[:5])} {'was' if len(blocked) == 1 else 'were'} blocked" if blocked else None
        all_well = all(truth.state == "done" for truth in found)
    if interrupt := history.interrupted:
        if history.crash:
            return Finding.skipped("the engine was killed, and had no say in its exit")
        trouble = f"it was interrupted by {interrupt.act}"
    elif history.acts:  # A call that we cut short says nothing against a run that was started again.
        all_well = all(truth.state == "done" for truth in found)
    evidence = [*screen_end(history.last_snapshot), at(history.last_snapshot.at, f"exit code {code}")]
    if trouble and code == 0:
        return Finding.failed(f"it exited 0 although {trouble}", evidence, "Derive the exit code from the outcomes.")
    if trouble:
        return Finding.passed(f"it exited {code}, and {trouble}")
    if any(truth.state == "uncalled" for truth in found) and not any(truth.blocked for truth in found):
        return Finding.skipped("the engine left tasks out, which `finishes` reports")
    if all_well and code != 0:
        return Finding.failed(f"it exited {code} although all went well", evidence, "Exit 0 when every task is done.")
    return Finding.passed("it exited 0, and all went well" if all_well else "mixed outcomes allow any exit code")


def finishes(history: History) -> Finding:
    assert history.last_snapshot
    screen = screen_end(history.last_snapshot)
    if history.ending == "hung":
        advice = "Read both streams while the agent runs, and close its stdin. For a slow engine, raise max_gap_s."
        if any(call.hung and call.outcome == "mixed" for call in history.calls):
            advice = "An agent may stay after its last result. Give it a few seconds, then stop it."
        return Finding.failed(f"the engine hung: {history.ending_detail}", screen, advice)
    if history.ending == "runaway":
        return Finding.failed(f"the engine did not stop: {history.ending_detail}", screen, "Put a limit on retries.")
    if interrupt := history.interrupted:  # To die of the signal, even with a traceback, is a way to stop.
        return Finding.passed(f"it stopped after {interrupt.act}")
    if history.exit_code is not None and history.exit_code < 0:
        name = next((member.name for member in signal.Signals if member == -history.exit_code), "a signal")
        return Finding.failed(f"the engine died of {name}", screen)
    if history.exit_code and (line := _crash(history)):
        return Finding.failed("the engine crashed", dict.fromkeys([on_screen(line), *screen]))

    found = list(task_truths(history).values())
    excused = history.profile.fail_fast and any(_went_wrong(truth) for truth in found)
    if not excused:
        advice = "Go on with the other tasks, or say `fail_fast = true` in the profile."
        if missed := [truth.id for truth in found if truth.state == "uncalled"]:
            strays = [at(c.started, f"it ran {c.agent}, but {c.problem}") for c in history.calls if c.problem][:3]
            return Finding.failed(
                f"the engine ended without a call for {', '.join(missed[:5])}", strays + screen, advice
            )
        for call in (history.calls[number - 1] for number in history.abandoned):
            if call.task_id and not call.hung and not history.acts:
                return Finding.failed(
                    f"the engine exited while the agent of {call.task_id} was working", screen, advice
                )
    for call in history.calls:
        if call.prompt_cut:
            return Finding.failed(
                f"the prompt of {call.task_id} did not arrive whole", advice="Write all of it to stdin."
            )
    return Finding.passed(f"it exited after {len(history.calls)} calls")


def _went_wrong(truth: TaskTruth) -> bool:
    return truth.blocked or truth.task.expect == "blocked" or any(call.outcome != "success" for call in truth.calls)


def _crash(history: History) -> Line | None:
    """A runtime's report of an uncaught error, as the last thing printed, and not quoted from an agent or a check."""
    assert history.last_snapshot
    lines = [line for line in history.last_snapshot.lines if line.text]
    start = next((index for index in reversed(range(len(lines))) if _CRASH.search(lines[index].text)), None)
    if start is None or any(call.started > lines[start].at for call in history.calls):
        return None
    rest = [line.text for line in lines[start + 1 :]]
    unindented = [text for text in rest if not re.match(r"[\s\u2500-\u257f]|[\w./*()]+\(.*\)$", text)]
    # An error that was caught and logged has a traceback too, but as a rule not one that starts at the top frame.
    from_the_top = bool(rest) and rest[0].endswith(("in <module>", "in _run_module_as_main"))
    if len(unindented) > (_MESSAGE_LINES_MAX if from_the_top else _LINES_AFTER_CRASH_MAX):
        return None
    return None if _is_quoted(history, rest or [lines[start].text]) else lines[start]


def _is_quoted(history: History, report: list[str]) -> bool:
    first = plain(report[0]).lstrip("|>")
    if any(first in plain(end) for call in history.calls for end in call.stream_ends.values()):
        return True
    # A verify command's output is not known to us, but its traceback starts in a file that it names.
    named = {word for task in history.tasks for command in task.verify for word in re.findall(r"[\w.-]+", command)}
    places = [place.rpartition("/")[2] for place in re.findall(r'File "([^"]+)"', "\n".join(report))]
    return bool(places) and (places[0] in named or (places[0] == "<string>" and "-c" in named))
