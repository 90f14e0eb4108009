"""A server: takes its tasks over HTTP, works through them, and tells of them only in its API. SIGTERM stops it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pocket import git
from pocket.failure import Failure
from pocket.harness import Event
from pocket.plan import Task
from pocket.tasks import TaskRunner

_POLL_S = 0.05
_STATES_IN_API = {"waiting": "waiting", "working": "working", "stuck": "failed", "finished": "done"}


class Server(TaskRunner):
    def read_plan(self) -> list[Task]:
        return []

    def tick(self, task: Task) -> None:
        """It has no plan on disk."""

    def show(self, event: Event) -> None:
        """It has no screen."""

    def work(self) -> bool:
        self.errors: dict[str, list[str]] = {}
        self.has_news = threading.Event()
        api = ThreadingHTTPServer(("127.0.0.1", self.options.port), _handler_for(self))
        threading.Thread(target=api.serve_forever, daemon=True).start()
        while not self.must_stop:
            self.run_tasks()
            self.has_news.wait(_POLL_S)
            self.has_news.clear()
        return True

    def run_tasks(self) -> None:
        while task := self.take_next_task():
            self.users_changes = git.changed_paths()
            self.run_task(task)

    def finish(self, task: Task) -> None:
        """A task's state is all that its user sees, so a commit that fails must fail the task."""
        try:
            git.commit(git.changed_paths() - self.users_changes, f"Finish {task.name}")
        except git.GitError as error:
            self.give_up_on(task, Failure("commit-failed", self.printable(f"its work is not committed: {error}")))
        else:
            super().finish(task)

    def add(self, name: str, after: list[str], prompt: str) -> None:
        with self.lock:
            task = Task(name, after, prompt, is_ticked=False, line_number=0)
            self.states[name] = "waiting"
            self.tasks = [*self.tasks, task]
            stuck = [other for other in self.tasks if self.states[other.name] == "stuck"]
            for other in stuck:
                self.skip_dependents(other)
        self.has_news.set()

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure)
        self.errors.setdefault(name, []).append(self.printable(" ".join([failure.why, *failure.last_lines])))

    def described(self, name: str) -> dict[str, str | None]:
        return {"name": name, "state": _STATES_IN_API[self.states[name]], "error": self.error_of(name)}

    def error_of(self, name: str) -> str | None:
        if self.states[name] == "finished":
            return None
        if name in self.errors:
            return "; ".join(self.errors[name])
        if name in self.failures:  # It was skipped, so no call of its own has failed.
            return self.failures[name].why
        return ""


def _handler_for(server: Server) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            server.add(**json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.answer({})

        def do_GET(self) -> None:
            with server.lock:
                tasks = [server.described(name) for name in server.states]
                busy = any(state in ("waiting", "working") for state in server.states.values())
            self.answer({"tasks": tasks, "busy": busy})

        def answer(self, value: object) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(value).encode())

        def log_message(self, *_: object) -> None:
            pass

    return Handler
