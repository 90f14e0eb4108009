"""A server: takes its tasks over HTTP, works through them, and tells of them only in its API. SIGTERM stops it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pocket.failure import Failure
from pocket.harness import Event
from pocket.plan import Task
from pocket.tasks import TaskRunner

_POLL_S = 0.05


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

    def add(self, name: str, after: list[str], prompt: str) -> None:
        with self.lock:
            task = Task(name, after, prompt, False, 0)
            self.states[name] = "waiting"
            self.tasks = [*self.tasks, task]
            for stuck in [other for other in self.tasks if self.states[other.name] == "stuck"]:
                self.skip_dependents(stuck)
        self.has_news.set()

    def tell_failure(self, name: str, failure: Failure) -> None:
        super().tell_failure(name, failure)
        self.errors.setdefault(name, []).append(self.printable(" ".join([failure.why, *failure.last_lines])))

    def described(self, name: str) -> dict[str, str | None]:
        state = self.states[name]
        errors = self.errors.get(name) or ([self.failures[name].why] if name in self.failures else [])
        why = None if state == "finished" else "; ".join(errors)
        return {"name": name, "state": {"stuck": "failed", "finished": "done"}.get(state, state), "error": why}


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
