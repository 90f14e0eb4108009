"""The task runner with several agents at once, in one working tree."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from pocket import git
from pocket.tasks import TaskRunner

_AGENTS_MAX = 3
_WAKE_S = 0.1  # Python handles a signal only in the main thread, and only while that is awake.


class Parallel(TaskRunner):
    def run_tasks(self) -> None:
        """One commit at the end: an earlier one would take in the half-done work of the others."""
        users_changes = git.changed_paths()
        with ThreadPoolExecutor(_AGENTS_MAX) as pool:
            running: set[Future[None]] = set()
            while True:
                self._start_more_tasks(pool, running)
                if not running:
                    break
                ended, running = wait(running, _WAKE_S, FIRST_COMPLETED)
                for future in ended:
                    future.result()
        if not self.failures and not self.must_stop:
            self.commit(users_changes, "Finish the plan")

    def _start_more_tasks(self, pool: ThreadPoolExecutor, running: set[Future[None]]) -> None:
        with self.lock:
            while len(running) < _AGENTS_MAX and (task := self.take_next_task()):
                running.add(pool.submit(self.run_task, task))
