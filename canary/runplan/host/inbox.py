"""How `runplan approve` reaches the journal's one writer: files in the run's folder, which no route can write."""

import os
import time

import msgspec

from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.core.messages import Approve
from canary.runplan.core.records.events import Event
from canary.runplan.host.journal import has_writer
from canary.runplan.host.runs import RunFolder, write_whole

ANSWER_WAIT_S = 30.0


class _Reply(msgspec.Struct):
    error: str | None = None
    next_actions: list[NextAction] = []


class Inbox:
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._path = folder.path / "inbox"

    def open(self) -> None:
        """Whoever wrote to a dead run was told that it failed, so their request must not count later."""
        self._path.mkdir(exist_ok=True)
        for stale in self._path.iterdir():
            stale.unlink(missing_ok=True)

    def take(self) -> list[Approve]:
        requests = []
        for path in sorted(self._path.glob("*.ask")):
            try:
                request = msgspec.json.decode(path.read_bytes(), type=Approve)
                path.unlink()
            except (OSError, ValueError):  # Withdrawn meanwhile, or not written by `runplan approve`.
                continue
            requests.append(Approve(path.stem, request.approval_id, request.revoke, request.amount_usd))
        return requests

    def reply(self, request_id: str, outcome: Event | RunplanError) -> None:
        body = outcome.as_json() if isinstance(outcome, RunplanError) else b"{}"
        write_whole(self._path / f"{request_id}.reply", body)

    def ask(self, approval_id: str, revoke: bool, amount_usd: float | None) -> None:
        """Hand a person's answer to the live run, and raise if it is not taken."""
        name = f"{time.time_ns()}-{os.getpid()}"
        question, reply = self._path / f"{name}.ask", self._path / f"{name}.reply"
        deadline = time.monotonic() + ANSWER_WAIT_S
        try:
            if has_writer(self._folder.journal):
                write_whole(question, msgspec.json.encode(Approve(name, approval_id, revoke, amount_usd)))
            while has_writer(self._folder.journal) and not reply.exists():
                if time.monotonic() > deadline:
                    raise RunplanError(f"run {self._folder.id} does not answer", "See whether it is suspended.")
                time.sleep(0.02)
            if not reply.exists():
                raise self._not_running(approval_id)
            answer = msgspec.json.decode(reply.read_bytes(), type=_Reply)
        finally:
            question.unlink(missing_ok=True)
            reply.unlink(missing_ok=True)
        if answer.error:
            raise RunplanError(answer.error, *answer.next_actions)

    def _not_running(self, approval_id: str) -> RunplanError:
        """A resume helps only where the question is still open."""
        problem = f"run {self._folder.id} is not running"
        approval = self._folder.fold()[0].approvals.get(approval_id)
        if approval is None or approval.status in ("used", "closed"):
            return RunplanError(f"{problem}, and has no open approval {approval_id!r}")
        if resume := self._folder.resume:
            return RunplanError(problem, resume, "Then answer again.")
        return RunplanError(problem)
