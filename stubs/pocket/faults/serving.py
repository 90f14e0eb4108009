"""Faults of a server."""

from pocket.server import Server


class ApiLacksCause(Server):
    """Says in its API that a task has failed, and not why."""

    def described(self, name: str) -> dict[str, str | None]:
        return {**super().described(name), "error": None}


class EndedMeansDone(Server):
    """Calls every task done that it has stopped working on."""

    def described(self, name: str) -> dict[str, str | None]:
        return {"name": name, "state": "done" if self.states[name] in ("stuck", "finished") else "working"}


class DoesNotStop(Server):
    """Serves on after SIGTERM."""

    def on_signal(self, number: int, _frame: object) -> None:
        pass
