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
        job = _Job(case, str(self._out), os.getcwd(), os.environ.get("PATH", os.defpath), wants_history)
        return msgspec.json.decode(self._forker.call(msgspec.json.encode(job), self._keep_waiting), type=Outcome)

    def close(self) -> None:
        self._forker.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> Literal[False]:
        self.close()
        return False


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
    history = None
    if scenario.seconds is not None and profile.timeout_args is None:
        reason = "the scenario is about a time limit, and the profile has no timeout_args"
        findings = [Finding(check=name, verdict=Verdict.SKIP, message=reason) for name in CHECKS]
    else:
        history = Observer(case, scratch, job.path, isolated, evidence_is_in).run()
        findings = judge(history)
    if tags := set(scenario.tags) & set(profile.no_skips):
        findings = [_without_skip(finding, min(tags)) for finding in findings]
    result = Result(
        scenario=case.scenario.name,
        title=scenario.title,
        io=case.io,
        # A profile may name its agent itself, so report the one that was really called.
        agent=next(call.agent for call in history.calls if call.task_id) if history else case.agent,
        seed=case.seed,
        verdict=worst(finding.verdict for finding in findings),
        seconds=round(time.monotonic() - began, 3),
        isolated=isolated if history else None,
        repeat=repeat_command(case),
        notes=_notes(case, history) if history else [],
        checks=findings,
    )
    if history and result.verdict.red:
        result = bundle.keep(Path(job.out), case, history, result, scratch)
    return Outcome(result, history=history if job.wants_history else None)


def _notes(case: Case, history: History) -> list[str]:
    """What is worth knowing and is no finding."""
    called = {call.agent for call in history.calls if call.task_id}
    if case.agent in called:
        return []
    return [
        f"The engine called {min(called)}, so {case.agent} was not tested. A profile can choose by `{{{{ agent }}}}`."
    ]


def _without_skip(finding: Finding, tag: str) -> Finding:
    if finding.verdict is not Verdict.SKIP:
        return finding
    message = f"no check may skip in a scenario tagged {tag!r}, but {finding.message}"
    return msgspec.structs.replace(finding, verdict=Verdict.UNKNOWN, message=message)


if __name__ == "__main__":
    import canary.runner.bundle
    import canary.runner.observer  # noqa: F401 - imported once here, and not again in every case
    from canary.agents.cast import warm_up
    from canary.model.templates import render

    warm_up()
    render("{{ 0 }}", {})
    forker.serve(_handle)
