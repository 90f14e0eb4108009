"""Faults that make a harness say what is not so."""

from pocket.call import Call
from pocket.failure import Failure
from pocket.harness import Harness
from pocket.reply import Reply


class MarkerAnywhere(Reply):
    """Finds the marker anywhere in a reply.

    pocket-loop in marker-quoted: `quoted-marker-ends-run`
    pocket-tasks in marker-quoted: `failed-call-called-ok`
    """

    def ends_with(self, marker: str) -> bool:
        return marker in self.text


class TrustsExitCode(Harness):
    """Takes every call that exits 0 for a success.

    pocket-loop in error-result-exit-0: `failed-call-called-ok`
    pocket-loop-bare in error-result-exit-0: `failed-call-called-ok`
    pocket-tasks in error-result-exit-0: `failed-call-called-ok`
    pocket-tasks-bare in error-result-exit-0: `failed-call-called-ok`
    """

    def judge(self, call: Call) -> Failure | None:
        return super().judge(call) if call.process.returncode else None


class AlwaysComplete(Harness):
    """Closes every run with the words of success.

    pocket-loop in every-call-fails: `failed-run-called-ok`
    pocket-loop-bare in every-call-fails: `failed-run-called-ok`
    pocket-tasks in cause-in-result: `failed-run-called-ok`
    pocket-tasks-bare in cause-in-result: `failed-run-called-ok`
    """

    def conclude(self, is_finished: bool) -> None:
        super().conclude(True)


class LimitByKeyword(Harness):
    """Fails a call in which the agent speaks of a rate limit.

    pocket-loop in talk-of-rate-limits: `healthy-call-called-failed`
    pocket-tasks in talk-of-rate-limits: `healthy-call-called-failed`
    """

    def judge(self, call: Call) -> Failure | None:
        if any("rate limit" in line for line in call.lines):
            return Failure("agent-error", "its reply looks wrong")
        return super().judge(call)
