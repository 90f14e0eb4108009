"""Plays a scenario's `[sim]` stops and answers on real `runplan` processes.

    python scripted_runplan.py SIM_AS_JSON run PLAN --port PORT ...

It starts `runplan`, has it killed or interrupted at each scripted record, resumes it, and answers its questions with
`runplan approve`. It ends as the last `runplan` did. It shares no code with the simulator, which it is compared with.
Each stop must name a kind of record; `support/unraced.py` says which stops and answers are safe from races.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections import Counter, deque
from datetime import datetime
from pathlib import Path

import msgspec
import psutil

from canary.cli import runplan
from canary.runplan.host import runs
from canary.runplan.host.leftovers import adopt_orphans
from canary.runplan.host.loop import Host
from canary.spec import Sim

RUNPLAN = [sys.executable, "-P", "-m", "canary.cli.runplan"]
FORK = multiprocessing.get_context("fork")
NS_PER_S = 10**9

# For each thing that a person may say, the flags of each `runplan approve` that they type.
COMMANDS = {
    "approve": [[]],
    "approve-twice": [[], []],
    "approve-then-revoke": [[], ["--revoke"]],
    "revoke": [["--revoke"]],
    "nothing": [],
}


class Calendar:
    """The harness's time of day, which can be put forward, so that nobody has to sit out an offer."""

    def __init__(self):
        self._ahead_ns = FORK.RawValue("q", 0)  # Shared with each harness, and kept from one to the next.

    def use_in_this_process(self):
        true_time_ns = time.time_ns
        time.time_ns = lambda: true_time_ns() + self._ahead_ns.value

    def skip_to(self, timestamp):
        wanted_ns = round(datetime.fromisoformat(timestamp).timestamp() * NS_PER_S)
        self._ahead_ns.value = max(self._ahead_ns.value, wanted_ns - time.time_ns())


class Person:
    def __init__(self, answers, calendar):
        self._says = deque(answer.says for answer in answers)
        self._calendar = calendar
        self._second_commands = {}  # By task.

    def watch(self, records):
        """For as long as one harness lives."""
        self._second_commands.clear()
        for record, is_interrupted in records:
            if record["kind"] in ("approval.requested", "approval.recalled"):
                says = self._says.popleft() if self._says else "nothing"
                if not is_interrupted:  # Otherwise the run ends before they can type.
                    self._answer(record, says)
            # A second command waits until the first has been used, or it would race with git.
            elif record["kind"] in ("task.started", "spend.debited") and record["taskId"] in self._second_commands:
                approve(*self._second_commands.pop(record["taskId"]))

    def _answer(self, question, says):
        """Where they say nothing, an offer to spend runs out. A decision never does, so it is approved."""
        commands = [[question["approvalId"], *flags] for flags in COMMANDS[says]]
        if not commands and question["expiresAt"]:
            self._calendar.skip_to(question["expiresAt"])
        elif not commands:
            approve(question["approvalId"])
        else:
            approve(*commands[0])
        if len(commands) > 1:
            self._second_commands[question["taskId"]] = commands[1]


def approve(*words):
    """The harness may refuse it, or die of it. What came of it is in the journal."""
    subprocess.run([*RUNPLAN, "approve", *words], check=False)


def die_at(record, how, host, emit):
    if how == "tear":
        whole_bytes = host.journal.path.stat().st_size
        host.journal.append(record)
        os.truncate(host.journal.path, (whole_bytes + host.journal.path.stat().st_size) // 2)
    elif how == "kill-unprinted":
        host.journal.append(record)
    elif how == "kill-after":
        emit(host, record)
    signal.raise_signal(signal.SIGKILL)


def be_runplan(arguments, stop, calendar, to_person):
    emit, seen, is_interrupted = Host.emit, Counter(), False

    def emit_or_stop(host, record):
        nonlocal is_interrupted
        fields = msgspec.to_builtins(record)
        seen[fields["kind"]] += 1
        is_due = stop is not None and (stop.record, stop.nth) == (fields["kind"], seen[fields["kind"]])
        if is_due and stop.how != "sigint":
            die_at(record, stop.how, host, emit)
        emit(host, record)
        if is_due:
            is_interrupted = True
            signal.raise_signal(signal.SIGINT)
        # Only these few fields, or the pipe could fill while the person waits for the harness.
        brief = {name: fields.get(name) for name in ("kind", "taskId", "approvalId", "expiresAt")}
        to_person.send((brief, is_interrupted))

    Host.emit = emit_or_stop
    calendar.use_in_this_process()
    runplan.main(arguments, prog_name="runplan")


def received(pipe):
    with contextlib.suppress(EOFError):
        while True:
            yield pipe.recv()


def run_once(arguments, stop, person, calendar):
    """Returns the harness's exit code, which is negative for a signal."""
    from_runplan, to_person = FORK.Pipe(duplex=False)
    runplan = FORK.Process(target=be_runplan, args=(arguments, stop, calendar, to_person))
    runplan.start()
    to_person.close()
    person.watch(received(from_runplan))
    runplan.join()
    wait_for_git()
    return runplan.exitcode


def wait_for_git():
    """A git command outlives a killed harness, and would race with the next. Agents are left for the resume to end."""
    for orphan in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):  # It has just ended.
            if "RUNPLAN_RUN_ID" not in orphan.environ():
                orphan.wait()


def retry_flags():
    """By the journal. `runplan status` also calls a task blocked that was running when the harness died."""
    run, _ = runs.find(Path(".runplan"), None).fold()
    return [f"--retry={task.id}" for task in run.tasks.values() if task.status == "blocked"]


def main(sim_as_json, *arguments):
    sim, calendar = msgspec.json.decode(sim_as_json, type=Sim), Calendar()
    person = Person(sim.answers, calendar)
    port = arguments[arguments.index("--port") + 1]
    adopt_orphans()
    for stop in [*sim.stops, None]:
        exit_code = run_once(arguments, stop, person, calendar)
        if stop is None or stop.then == "leave":
            break
        arguments = ["resume", "--port", port, *(retry_flags() if stop.then == "retry" else [])]
    if exit_code < 0:
        signal.raise_signal(-exit_code)
    sys.exit(exit_code)


if __name__ == "__main__":
    main(*sys.argv[1:])
