"""Runs one case, judges it, and keeps its bundle if it is red."""

import atexit
import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, Self

import msgspec

from canary.checks import CHECKS, evidence_is_in, judge
from canary.model.bundled import bundled
from canary.model.case import Case
from canary.model.errors import CannotJudge, InputError
from canary.model.finding import Finding, Result, Unjudged, Verdict, worst
from canary.model.history import History
from canary.runner import forker


class _Job(msgspec.Struct, frozen=True):
    case: Case
    out: str
    cwd: str
    path: str
    wants_history: bool


class Outcome(msgspec.Struct, frozen=True):
    """Exactly one of `result`, `unjudged` and `bad_input` is set."""

    result: Result | None = None
    unjudged: Unjudged | None = None
    bad_input: str | None = None
    history: History | None = None


class Suite:
    def __init__(self, out: Path, keep_waiting: Callable[[], bool] = lambda: True) -> None:
        self._out = out.absolute()
        self._keep_waiting = keep_waiting
        self._forker = forker.Forker(__name__)
        atexit.register(self.close)

    def run(self, case: Case, wants_history: bool = False) -> Outcome:
        outcome = self._run(case, wants_history)
        if outcome.unjudged and (case.scenario.file.env or case.scenario.file.uncommitted):
            # What the scenario itself set up may have stopped the engine. If it starts without that, we know.
            file = msgspec.structs.replace(case.scenario.file, env={}, uncommitted={})
            usual = msgspec.structs.replace(case, scenario=msgspec.structs.replace(case.scenario, file=file))
            if control := self._run(usual, False).result:
                return Outcome(_stopped_by_scenario(case, outcome.unjudged, control))
        return outcome

    def _run(self, case: Case, wants_history: bool) -> Outcome:
        job = _Job(case, str(self._out), os.getcwd(), os.environ.get("PATH", os.defpath), wants_history)
        return msgspec.json.decode(self._forker.call(msgspec.json.encode(job), self._keep_waiting), type=Outcome)

    def close(self) -> None:
        self._forker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Literal[False]:
        self.close()
        return False


def _stopped_by_scenario(case: Case, why: Unjudged, control: Result) -> Result:
    env = " ".join(f"{name}={value}" for name, value in case.scenario.file.env.items())
    failed = Finding.failed(f"with {env}, the engine does not get as far as an agent", why.output.split("\n")[-5:])
    skipped = Finding.skipped("no agent ran" if env else "the engine declines to start beside uncommitted work")
    checks = [
        msgspec.structs.replace(failed if env and name == "finishes" else skipped, check=name, promise=check.promise)
        for name, check in CHECKS.items()
    ]
    return msgspec.structs.replace(control, verdict=worst(c.verdict for c in checks), checks=checks, bundle=None)


def repeat_command(case: Case) -> str:
    scenario = case.scenario
    is_bundled = Path(scenario.path).resolve().is_relative_to(bundled() / "scenarios")
    target = scenario.name if is_bundled and not Path(scenario.name).exists() else scenario.path
    options = ["--engine", case.profile.given_as, "--io", case.io, "--agent", case.agent, "--seed", str(case.seed)]
    return shlex.join(["canary", "run", target, *options])


def _handle(line: bytes, scratch: Path, isolated: bool) -> bytes:
    job = msgspec.json.decode(line, type=_Job)
    os.chdir(job.cwd)
    try:
        outcome = _run(job, scratch, isolated)
    except InputError as error:
        outcome = Outcome(bad_input=str(error))
    except CannotJudge as error:
        name, repeat = job.case.scenario.name, repeat_command(job.case)
        why = Unjudged(scenario=name, io=job.case.io, message=error.message, output=error.output, repeat=repeat)
        outcome = Outcome(unjudged=why)
    return msgspec.json.encode(outcome)


def _run(job: _Job, scratch: Path, isolated: bool) -> Outcome:
    from canary.runner import bundle
    from canary.runner.observer import Observer

    case, began = job.case, time.monotonic()
    scenario, profile = case.scenario.file, case.profile.file
    history, agent = None, case.agent
    if not (reason := case.why_not(agent)):
        history = Observer(case, scratch, job.path, isolated, evidence_is_in).run()
        agent = next(call.agent for call in history.calls if call.task_id)  # A profile may name its agent itself.
        reason = case.why_not(agent)
    if history is None or reason:
        findings = [Finding(check=name, verdict=Verdict.SKIP, message=reason or "") for name in CHECKS]
    else:
        findings = [_strictly(f) if profile.strict and f.check in scenario.proves else f for f in judge(history)]
    result = Result(
        engine=profile.name,
        scenario=case.scenario.name,
        title=scenario.title,
        io=case.io,
        agent=agent,
        seed=case.seed,
        verdict=worst(finding.verdict for finding in findings),
        seconds=round(time.monotonic() - began, 3),
        isolated=isolated if history else None,
        repeat=repeat_command(case),
        notes=_notes(case, history) if history and not reason else [],
        checks=findings,
    )
    if history and result.verdict.red:
        result = bundle.keep(Path(job.out), case, history, result, scratch)
    return Outcome(result, history=history if job.wants_history else None)


def _notes(case: Case, history: History) -> list[str]:
    """What is worth knowing and is no finding."""
    notes = {note for call in history.calls for note in call.notes}
    called = {call.agent for call in history.calls if call.task_id}
    if case.agent not in called:
        notes.add(f"The engine called {min(called)}, so {case.agent} was not tested. A profile can choose by `agent`.")
    return sorted(notes)


def _strictly(finding: Finding) -> Finding:
    if finding.verdict is not Verdict.SKIP:
        return finding
    message = f"the scenario is there to prove this, so it may not skip, but {finding.message}"
    return msgspec.structs.replace(finding, verdict=Verdict.UNKNOWN, message=message)


if __name__ == "__main__":
    import canary.runner.bundle
    import canary.runner.observer  # noqa: F401 - imported once here, and not again in every case
    from canary.agents.cast import warm_up
    from canary.model.templates import render

    warm_up()
    render("{{ 0 }}", {})
    forker.serve(_handle)
