"""Faults of a server."""

from pocket.server import Server


class ApiLacksCause(Server):
    """Says in its API that a task has failed, and not why.

    pocket-server in cause-on-stderr: `cause-never-shown`
    """

    def described(self, name: str) -> dict[str, str | None]:
        return {**super().described(name), "error": None}


class EndedMeansDone(Server):
    """Calls every task done that it has stopped working on.

    pocket-server in error-result-exit-0: `failed-call-called-ok`
    """

    def described(self, name: str) -> dict[str, str | None]:
        return {"name": name, "state": "done" if self.states[name] in ("stuck", "finished") else "working"}


class DoesNotStop(Server):
    """Serves on after SIGTERM.

    pocket-server in all-succeed: `harness-hung`, with max_gap_s = 3
    """

    def on_signal(self, number: int, _frame: object) -> None:
        pass
