"""The offline workspace of one case: a fresh repository, HOME and TMPDIR, the stubs on PATH, and no secrets."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

from canary.agents.task_scripts import TaskScript, facts_of, secret_of
from canary.model import templates
from canary.model.case import Case
from canary.model.document import leaves_workspace
from canary.model.errors import CannotJudge, InputError
from canary.model.history import TaskFacts
from canary.runner.isolation import MARK, claim_port
from canary.runner.stub_server import write_shims

COLUMNS, ROWS = 200, 50
SETUP_TIMEOUT_S = 120

_GITCONFIG = """[user]
name = Canary
email = canary@localhost
[init]
defaultBranch = main
[maintenance]
auto = false
"""


class Workspace:
    def __init__(self, case: Case, scripts: list[TaskScript], scratch: Path, caller_path: str) -> None:
        self.profile = case.profile.file
        self.root = scratch / "work"
        self.home = scratch / "home"
        self.socket = scratch / "sock"
        self._case = case
        self._scripts = scripts
        self._scratch = scratch
        self._tasks = {
            script.id: templates.task_variables(
                script.id, script.prompt, script.task.deps or [], script.task.wave, script.task.paths, script.verify
            )
            for script in scripts
        }
        self._scenario = scenario = case.scenario.file
        port, self._port_claim = claim_port()
        self._names = templates.variables(
            list(self._tasks.values()), self.root, self.home, port, case.profile.path, scenario, case.agent
        )
        self.secret = secret_of(scripts)
        self._users_commit = ""
        folders = [os.path.abspath(folder) for folder in caller_path.split(os.pathsep)]
        self.env = {
            "PATH": os.pathsep.join(folders),
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "tmp"),
            "PWD": str(self.root),
            "LANG": "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONUSERBASE": site.getuserbase(),  # Or a fresh HOME would lose what `pip install --user` put there.
            MARK: str(scratch),
        }
        self.env.update({name: self.render(value) for name, value in self.profile.env.items()})
        self.env.update(scenario.env)
        if self.secret:
            self.env.update(ANTHROPIC_API_KEY=self.secret, OPENAI_API_KEY=self.secret)
        self.env["PATH"] = f"{scratch / 'bin'}{os.pathsep}{self.env['PATH']}"  # No profile can reach a real agent.

    def render(self, source: str, task_id: str | None = None, seat: str | None = None) -> str:
        names = {**self._names, "task": self._tasks[task_id], "seat": seat} if task_id else self._names
        return self._render(source, names)

    def _render(self, source: str, names: templates.Variables) -> str:
        try:
            return templates.render(source, names)
        except templates.TemplateError as error:
            place = f"{self._case.profile.path}: with scenario {self._case.scenario.name}"
            raise InputError(f"{place}, a template fails: {error}. Correct it.") from None

    def start_command(self) -> list[str]:
        limits = (
            (self.profile.timeout_args, self._scenario.seconds),
            (self.profile.stall_args, self._scenario.idle_seconds),
        )
        return self.command(self.profile.command + [word for args, limit in limits if limit for word in args or ()])

    def command(self, words: list[str]) -> list[str]:
        argv = [self.render(word) for word in words]
        program = str(self.root / argv[0]) if "/" in argv[0] else shutil.which(argv[0], path=self.env["PATH"])
        if program is None:
            advice = f"Install it with: {self.profile.install}" if self.profile.install else "Install it."
            raise CannotJudge(f"the engine did not start: {argv[0]!r} is not on PATH. {advice}")
        return [program, *argv[1:]]

    def build(self) -> None:
        for folder in (self.root, self.home, self._scratch / "tmp"):
            folder.mkdir()
        write_shims(self._scratch / "bin", self.socket)
        self._write(self.home / ".gitconfig", _GITCONFIG)
        self._write(self.root / "README.md", "# The user's project\n")
        for name, text in self.profile.files.items():
            self._write(self._inside(self.render(name)), self.render(text))
        self._run(["git", "init", "-q", "--template="])
        if self._scenario.uncommitted:  # A parent, so that the user's commit can be lost to a reset.
            self._run(["git", "commit", "-qm", "The start", "--allow-empty"])
        self._run(["git", "add", "-A"])
        self._run(["git", "commit", "-qm", "The user's own work"])
        self._users_commit = self._git("rev-parse", "HEAD") if self._scenario.uncommitted else ""
        for command in self.profile.setup_commands:
            self._run([self.render(word) for word in command])
        for name, text in self._scenario.uncommitted.items():
            self._write(self.root / name, text)

    def users_work_lost(self) -> list[str] | None:
        if not self._scenario.uncommitted:
            return None
        lost = [] if self._users_commit in self._git("rev-list", "main", "--") else ["the user's commit on main"]
        for name, text in self._scenario.uncommitted.items():
            if not (self.root / name).is_file() or (self.root / name).read_bytes() != text.encode():
                lost.append(f"the user's uncommitted {name}")
        return lost

    def _git(self, *args: str) -> str:
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True, text=True, check=False)
        return done.stdout.strip()

    def _inside(self, name: str) -> Path:
        folder = self.home if name.startswith(f"{self.home}/") else self.root
        if leaves_workspace(rest := name.removeprefix(f"{folder}/")):
            raise InputError(f"{self._case.profile.path}: files: {name!r} leaves the workspace. Make it relative.")
        return folder / rest

    def _write(self, path: Path, text: str) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        except OSError as error:
            raise InputError(f"{self._case.profile.path}: files: {path.name}: {error.strerror}. Rename it.") from None

    def _run(self, argv: list[str]) -> None:
        log = self._scratch / "setup.log"  # Not a pipe: a set-up command may leave a server running.
        try:
            with log.open("wb") as output:
                subprocess.run(
                    argv,
                    cwd=self.root,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=SETUP_TIMEOUT_S,
                    check=True,
                )
        except (OSError, subprocess.SubprocessError) as error:
            said = log.read_bytes()[-4000:].decode(errors="replace")
            raise CannotJudge(f"the engine did not start: its set-up failed: {error}", said) from None

    def facts(self) -> list[TaskFacts]:
        return facts_of(self._scripts, self._scenario.checks, self._is_told("deps"), self._is_told("verify"))

    def _is_told(self, field: str) -> bool:
        """Whether the profile passes a field of the tasks on: it does if its output depends on it."""
        if self.profile.work == "iterations":
            return False
        other = {**self._names, "tasks": [{**task, field: ["other"]} for task in self._tasks.values()]}
        return any(self.render(source) != self._render(source, other) for source in self.profile.inputs)
