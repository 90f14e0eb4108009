"""Runs one case, judges it, and keeps its bundle if it is red."""

import atexit
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, Self

import msgspec

from canary.checks import CHECKS, evidence_is_in, judge
from canary.model.case import Case
from canary.model.errors import CannotJudge, InputError
from canary.model.finding import Finding, Result, Unjudged, Verdict, worst
from canary.model.history import History
from canary.model.story import Story
from canary.runner import forker
from canary.runner.relay import Outlet
from canary.story import story_of


class Outcome(msgspec.Struct, frozen=True):
    """Exactly one of `result`, `unjudged` and `bad_input` is set."""

    result: Result | None = None
    unjudged: Unjudged | None = None
    bad_input: str | None = None
    history: History | None = None
    story: Story | None = None

    def judged(self) -> Result:
        """The result, for a caller that cannot go on without one."""
        if self.unjudged:
            raise CannotJudge(self.unjudged.message, self.unjudged.output)
        if self.result is None:
            raise InputError(self.bad_input)
        return self.result


class Wants(msgspec.Struct, frozen=True):
    """What the caller wants beside the result."""

    history: bool = False
    story: bool = False
    bundle: bool = True
    outlet: Outlet | None = None  # A server that the engine may post to.

    def outcome(self, result: Result, history: History) -> Outcome:
        return Outcome(
            result, history=history if self.history else None, story=story_of(history) if self.story else None
        )


USUAL = Wants()


class _Job(msgspec.Struct, frozen=True):
    case: Case
    out: str
    cwd: str
    path: str
    wants: Wants


class Suite:
    def __init__(self, out: Path, keep_waiting: Callable[[], bool] = lambda: True) -> None:
        self._out = out.absolute()
        self._keep_waiting = keep_waiting
        self._forker = forker.Forker(__name__)
        atexit.register(self.close)

    def run(self, case: Case, wants: Wants = USUAL) -> Outcome:
        outcome = self._run(case, wants)
        if outcome.unjudged and (case.scenario.file.env or case.scenario.file.uncommitted):
            # What the scenario itself set up may have stopped the engine. If it starts without that, we know.
            usual = case.playing(msgspec.structs.replace(case.scenario.file, env={}, uncommitted={}))
            if control := self._run(usual, Wants(bundle=False)).result:
                return Outcome(_stopped_by_scenario(case, outcome.unjudged, control))
        return outcome

    def _run(self, case: Case, wants: Wants) -> Outcome:
        job = _Job(case, str(self._out), os.getcwd(), os.environ.get("PATH", os.defpath), wants)
        return msgspec.json.decode(self._forker.call(msgspec.json.encode(job), self._keep_waiting), type=Outcome)

    def close(self) -> None:
        atexit.unregister(self.close)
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


def result_of(
    case: Case, findings: list[Finding], seconds: float = 0.0, isolated: bool | None = None, notes: Iterable[str] = ()
) -> Result:
    return Result(
        engine=case.profile.file.name,
        scenario=case.scenario.name,
        title=case.scenario.file.title,
        io=case.io,
        agent=case.agent,
        seed=case.seed,
        verdict=worst(finding.verdict for finding in findings),
        seconds=round(seconds, 3),
        isolated=isolated,
        repeat=case.repeat,
        notes=list(notes),
        untested=[f.check for f in findings if f.check in case.scenario.file.proves and f.verdict is Verdict.SKIP],
        checks=findings,
    )


def skipped(case: Case, reason: str) -> Result:
    return result_of(case, [Finding(check=name, verdict=Verdict.SKIP, message=reason) for name in CHECKS])


def _prepare(line: bytes) -> None:
    """To compile a profile's templates and patterns takes a third of the runner's time in a case."""
    from canary.model.profile_loader import precompile

    precompile(msgspec.json.decode(line, type=_Job).case.profile.file)


def _handle(line: bytes, scratch: Path, isolated: bool) -> bytes:
    job = msgspec.json.decode(line, type=_Job)
    os.chdir(job.cwd)
    try:
        outcome = _run(job, scratch, isolated)
    except InputError as error:
        outcome = Outcome(bad_input=str(error))
    except CannotJudge as error:
        name, repeat = job.case.scenario.name, job.case.repeat
        why = Unjudged(scenario=name, io=job.case.io, message=error.message, output=error.output, repeat=repeat)
        outcome = Outcome(unjudged=why)
    return msgspec.json.encode(outcome)


def _run(job: _Job, scratch: Path, isolated: bool) -> Outcome:
    from canary.runner import bundle
    from canary.runner.observer import Observer

    case, began = job.case, time.monotonic()
    if reason := case.why_not(case.agent):
        return Outcome(skipped(case, reason))
    history = Observer(case, scratch, job.path, isolated, evidence_is_in, job.wants.outlet).run()
    agent = history.task_calls[0].agent  # A profile may name its agent itself.
    if reason := case.why_not(agent):
        result = msgspec.structs.replace(skipped(case, reason), isolated=isolated)
    else:
        result = result_of(
            case, strictly(case, judge(history)), time.monotonic() - began, isolated, _notes(case, history)
        )
    result = msgspec.structs.replace(result, agent=agent)
    if result.verdict.red and job.wants.bundle:
        result = bundle.keep(Path(job.out), case, history, result, scratch)
    return job.wants.outcome(result, history)


def _notes(case: Case, history: History) -> list[str]:
    """What is worth knowing and is no finding."""
    notes = {note for call in history.calls for note in call.notes}
    called = {call.agent for call in history.task_calls}
    if case.agent not in called:
        notes.add(f"The engine called {min(called)}, so {case.agent} was not tested. A profile can choose by `agent`.")
    return sorted(notes)


def strictly(case: Case, findings: list[Finding]) -> list[Finding]:
    proves = case.scenario.file.proves if case.profile.file.strict else []
    return [_unknown(f) if f.check in proves and f.verdict is Verdict.SKIP else f for f in findings]


def _unknown(finding: Finding) -> Finding:
    message = f"the scenario is there to prove this, so it may not skip, but {finding.message}"
    return msgspec.structs.replace(finding, verdict=Verdict.UNKNOWN, message=message)


if __name__ == "__main__":
    import canary.runner.bundle
    import canary.runner.observer  # noqa: F401 - imported once here, and not again in every case
    from canary.agents.cast import warm_up

    warm_up()
    forker.serve(_handle, _prepare)
