"""The offline workspace of one case: a fresh repository, HOME and TMPDIR, the stubs on PATH, and no secrets."""

import contextlib
import glob
import itertools
import os
import re
import shutil
import site
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from canary.agents.persona import Sessions
from canary.agents.task_scripts import facts_of, scripts_for, secret_of
from canary.errors import CannotJudge, InputError
from canary.history import TaskFacts, kind_of
from canary.history.project import ProjectCopy
from canary.history.steps import GIT_CHANGES
from canary.runner.box import places
from canary.runner.clock import patience
from canary.runner.processes.isolation import claim_port
from canary.runner.processes.orphan_search import MARK
from canary.runner.stubs import redirect
from canary.runner.workspace import users_work
from canary.runner.workspace.from_home import copy_from_home
from canary.runner.workspace.project_copy import copy_for_case
from canary.spec import Case, templates
from canary.spec.document import leaves_workspace
from canary.spec.scenario import HOOKS
from canary.text import user_regex
from canary.text.encoding import decode

_SETUP_TIMEOUT_S = 120
_OWN_COMMIT = "The user's own work"
_GITCONFIG = """[user]
name = Canary
email = canary@localhost
[init]
defaultBranch = main
[maintenance]
auto = false
"""
NEXT_PLAN = "The next plan"  # Our commit between two runs.


class EarlierRun(msgspec.Struct, frozen=True):
    """What is known of one that came before in the same workspace."""

    calls: int = 0
    argv: list[str] = []  # Of its first agent, if it had the same tasks.
    sessions: dict[str, Sessions] = {}  # These may be resumed.
    passed_on: list[str] = []  # The words of `leaves_out` that reached its first agent.
    was_killed: bool = False  # In the middle of its work.
    journal: list[str] = []  # The text of each of its files.
    token: str | None = None  # One that its journal had.
    began_ms: int = 0
    unplayed: list[str] = []


class Workspace:
    def __init__(self, case: Case, scratch: Path, caller_path: str, project: ProjectCopy | None = None) -> None:
        self.scripts = scripts = scripts_for(case.scenario, case.seed)
        self.profile = case.profile.file
        self.root = scratch / "work"
        self.home = scratch / "home"
        self.origin = scratch / "origin.git"  # If it has a remote.
        self.socket = scratch / "sock"
        self.began_ms = 0  # When the harness was started, by the clock that stamps files.
        self.stubs = scratch / "bin"
        self.covered_agents: list[str] = []  # The real ones in whose place a stub is mounted.
        self.fence: list[str] = []  # On macOS, the words that put a command into the sandbox.
        self.old_temp_entries = places.temp_entries()
        self.other_folders: set[Path] = set()  # Those outside the scratch folder in which an agent has worked.
        self.case = case
        self.project = project
        self.caller_path = caller_path
        self.scratch = scratch
        self._tasks = {
            script.id: templates.task_variables(
                script.id, script.prompt, script.task.deps or [], script.task.wave, script.task.paths, script.verify
            )
            for script in scripts
        }
        self._scenario = scenario = case.scenario.file
        self.port, self._port_claim = claim_port()
        self._names = templates.variables(
            list(self._tasks.values()), self.root, self.home, self.port, case.profile.path, scenario, case.agent
        )
        self._names["calls"] += self.profile.policy.markers_needed - 1
        self.secret = secret_of(scripts)
        self.users_work: users_work.UsersWork | None = None
        self.earlier = EarlierRun()
        self.plans: dict[Path, str] = {}  # The files that list the tasks, as they were written.
        self._made_by_setup: set[Path] = set()
        folders = [self._aimed_at_the_copy(os.path.abspath(folder)) for folder in caller_path.split(os.pathsep)]
        # Three environments, each with more than the last: for our own git, for set-up commands, and for the harness.
        self.own_env = {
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
        if project:  # A virtual environment's scripts, and an editable install, still run from the user's folder.
            self.own_env["PYTHONDONTWRITEBYTECODE"] = "1"
        self.setup_env = self.own_env | {name: self.render(value) for name, value in self.profile.env.items()}
        self.env = self.setup_env | scenario.env
        if self.secret:
            self.env.update(ANTHROPIC_API_KEY=self.secret, OPENAI_API_KEY=self.secret, GEMINI_API_KEY=self.secret)
        tools = [*self.profile.tool, *scenario.tool]
        self._tool_files = {tool.file: tool.name for tool in tools if tool.file}
        self._tools = {tool.name for tool in tools} - set(self._tool_files.values())
        if self._tools:
            self.env["PATH"] = f"{scratch / 'tools'}{os.pathsep}{self.env['PATH']}"
        for env in (self.setup_env, self.env):
            env["PATH"] = f"{self.stubs}{os.pathsep}{env['PATH']}"  # No profile can reach a real agent.
            env.update(redirect.with_preloads(env, self.stubs))

    def _aimed_at_the_copy(self, folder: str) -> str:
        """A script that is found on PATH inside the project often goes to the folder that it is in."""
        real = Path(folder).resolve()
        if not (self.project and real.is_relative_to(self.project.source)):
            return folder
        name = real.relative_to(self.project.source)
        return str(self.root / name) if Path(self.project.path, "work", name).is_dir() else folder

    def render(self, source: str, task_id: str | None = None, seat: str | None = None) -> str:
        names = {**self._names, "task": self._tasks[task_id], "seat": seat} if task_id else self._names
        return self._render(source, names)

    def _render(self, source: str, names: templates.Variables) -> str:
        try:
            return templates.render(source, names)
        except templates.TemplateError as error:
            place = f"{self.case.profile.path}: with scenario {self.case.scenario.name}"
            raise InputError(f"{place}, a template fails: {error}. Correct it.") from None

    def start_command(self) -> list[str]:
        limits = (
            (self.profile.timeout_args, self._scenario.seconds),
            (self.profile.stall_args, self._scenario.idle_seconds),
        )
        words = [word for word in self.profile.command if word not in self._scenario.leaves_out]
        return self.command(words + [word for args, limit in limits if limit for word in args or ()])

    def command(self, words: list[str], task_id: str | None = None) -> list[str]:
        argv = [self.render(word, task_id) for word in words]
        program = str(self.root / argv[0]) if "/" in argv[0] else shutil.which(argv[0], path=self.env["PATH"])
        if program is None:
            advice = f"Install it with: {self.profile.install}" if self.profile.install else "Install it."
            raise CannotJudge(f"the harness did not start: {argv[0]!r} is not on PATH. {advice}")
        return [program, *argv[1:]]

    def build(self, close_box: Callable[["Workspace"], None]) -> None:
        for folder in (self.root, self.home, self.scratch / "tmp"):
            folder.mkdir()
        self._write_tools()
        for name in self.profile.from_home:
            copy_from_home(name, self.home, Path(self.case.profile.path))
        redirect.keep_path_in_login_shells(self.home, self.env["PATH"])
        self._write(self.home / ".gitconfig", _GITCONFIG)
        if self.project:
            copy_for_case(self.project, self.root)
            self._remove_old_logs()
            self._apply_edits()
        else:
            self._run_git("init", "-q", "--template=")
            (self.root / ".git" / "info").mkdir(exist_ok=True)  # Harnesses add to its `exclude`.
        if not (self.root / "README.md").exists():  # Scenarios edit it.
            self._write(self.root / "README.md", "# The user's project\n")
        self._write_profiles_files()
        self._write_tool_files(hooks=False)
        for name, text in self._scenario.committed.items():
            self._write(self.root / name, text)
        if self._scenario.uncommitted:  # A parent, so that the user's commit can be lost to a reset.
            self._run_git("commit", "-qm", "The start", "--allow-empty")
        self._run_git("add", "-A")
        self._run_git("commit", "-qm", _OWN_COMMIT, "--allow-empty")
        self._add_remote()
        close_box(self)
        self._run_setup()
        self._add_users_work()
        self._write_tool_files(hooks=True)

    def _write_tool_files(self, hooks: bool) -> None:
        """The hooks come last, since no stub answers them before the harness starts."""
        for path, name in self._tool_files.items():
            if path.startswith(HOOKS) == hooks:
                self._write(self.root / path, redirect.shim_text(self.socket, name))

    def _write_tools(self) -> None:
        if self._tools:
            shutil.rmtree(self.scratch / "tools", ignore_errors=True)  # Those of an earlier run.
            redirect.write_shims(self.scratch / "tools", self.socket, self._tools)
        # Our own scenarios are only about the commands that change something, and most commands do not.
        is_only_ours = self.case.scenario.has_no_file and all(tool.name != "git" for tool in self.profile.tool)
        if "git" in self._tools and is_only_ours and (real := shutil.which("git", path=self.setup_env["PATH"])):
            first_line = redirect.real_unless_given(GIT_CHANGES, real)
            self._write(self.scratch / "tools" / "git", redirect.shim_text(self.socket, "git", first_line))

    def _add_remote(self) -> None:
        """`origin` has all that is committed so far, and the current branch tracks it."""
        if not (self._scenario.remote or self.profile.remote):
            return
        origin = str(self.origin)
        self._run_git("clone", "-q", "--bare", "--dissociate", "--template=", ".", origin)
        self._run_git("remote", "add", "origin", origin)
        self._run_git("push", "-q", "--set-upstream", "origin", "HEAD")
        self._run_git("remote", "set-head", "origin", "--auto")

    def _remove_old_logs(self) -> None:
        """What a real run of the user's left there could pass for evidence of this one."""
        profile = self.profile
        patterns = [self.render(profile.journal.path)] if profile.journal else []
        patterns += map(self.render, profile.server.log if profile.server else [])
        if profile.transcript:
            patterns += [self.render(source, name, "*") for source in profile.transcript.files for name in self._tasks]
        for path in self.files_matching(patterns):
            if path.parent.resolve().is_relative_to(self.root) and not self._is_git(path):
                path.unlink(missing_ok=True)

    def files_matching(self, patterns: Iterable[str]) -> list[Path]:
        globs = (glob.glob(one, root_dir=self.root, recursive=True, include_hidden=True) for one in patterns)
        return [self.root / name for name in sorted(itertools.chain(*globs)) if (self.root / name).is_file()]

    def _apply_edits(self) -> None:
        """Each starts from the project's own file, so that a second run in one workspace gets its own values."""
        assert self.project
        texts: dict[str, str] = {}
        for edit in self.profile.edit:
            place, original = f"{self.case.profile.path}: edit: {edit.file}", Path(self.project.path, "work", edit.file)
            if not original.is_file():
                raise InputError(f"{place}: the project has no such file. Correct the path, or remove the edit.")
            text = texts.get(edit.file) or original.read_bytes().decode(errors="surrogateescape")
            find = user_regex.compiled(edit.find, multiline=True)
            texts[edit.file], count = find.replace_all(text, self.render(edit.put))
            if count == 0:
                raise InputError(f"{place}: nothing matches {edit.find!r}. Correct `find`, or remove the edit.")
        for name, text in texts.items():
            path = self._inside(name)
            self._clear(path)
            path.write_bytes(text.encode(errors="surrogateescape"))
            shutil.copymode(Path(self.project.path, "work", name), path)

    def _clear(self, path: Path) -> None:
        """Make way for a file. A link of the project's may lead out of the workspace, and nothing is written there."""
        if not path.parent.resolve().is_relative_to(self.scratch.resolve()):
            place = f"{self.case.profile.path}: {os.path.relpath(path, self.root)}"
            raise InputError(f"{place}: a link leads it out of the case's own copy of the project. Use another path.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)

    def _is_git(self, path: Path) -> bool:
        return ".git" in path.relative_to(self.root).parts

    def _run_setup(self) -> None:
        if not self.profile.setup:
            return
        before_setup = self._files()
        for command in self.profile.setup_commands:
            self._run([self.render(word) for word in command])
        self._made_by_setup = self._files() - before_setup

    def take_over(self, earlier: "Workspace") -> None:
        """As the user would after a run: put the next plan in place of the last, commit, and leave the rest alone."""
        self.socket.unlink()
        self._write_tools()
        for path in earlier._made_by_setup:
            path.unlink(missing_ok=True)
        if self.project:
            self._apply_edits()
        self._write_profiles_files()
        self._write_tool_files(hooks=False)
        self.git("add", "-A")
        self.git("commit", "-qm", NEXT_PLAN, "--no-verify")
        for command in self.profile.setup_commands:
            with contextlib.suppress(CannotJudge):  # A step such as `git branch` cannot be done twice, nor need it be.
                self._run([self.render(word) for word in command])
        self._add_users_work()
        self._write_tool_files(hooks=True)

    def _write_profiles_files(self) -> None:
        for name, source in self.profile.files.items():
            path, text = self._inside(self.render(name)), self.render(source)
            if name in self.profile.box_plans and self._scenario.plan_footer:
                text = f"{text.rstrip()}\n\n{self._scenario.plan_footer}"
            self._write(path, text)
            if re.search(r"\{%[^}]*\btasks\b|\{\{[^}]*\btasks\b", source):
                self.plans[path] = text

    def _add_users_work(self) -> None:
        scenario = self._scenario
        if not (scenario.setup or scenario.uncommitted):
            return
        before, on_origin = users_work.refs(self.git), self._branches_on_origin()
        for line in scenario.setup:
            self._run(["sh", "-c", line])
        if self.case.scenario.is_variation:  # Its branches are the harness's own, from an earlier run.
            before = users_work.refs(self.git)
        for name, text in scenario.uncommitted.items():
            self._write(self.root / name, text)
        after_setup = self._branches_on_origin()
        pushed = {name: tip for name, tip in after_setup.items() if name in on_origin and on_origin[name] != tip}
        self.users_work = users_work.UsersWork.added(self.git, before, scenario.uncommitted, pushed)

    def _branches_on_origin(self) -> dict[str, str]:
        return users_work.branches(self.git_on_origin) if self.origin.exists() else {}

    def git_on_origin(self, *args: str) -> str:
        return self.git("--git-dir", str(self.origin), *args)

    def _files(self) -> set[Path]:
        return {path for path in self.root.rglob("*") if path.is_file() and not self._is_git(path)}

    def is_checked_out_in(self, folder: Path) -> bool:
        """Whether the folder lies in a worktree or a clone of the case's repository."""
        commit = self.git("rev-list", "--all", "--max-count=1", "--fixed-strings", f"--grep={_OWN_COMMIT}")
        there = ("-C", str(folder), "-c", "protocol.allow=never")  # A partial clone would try to fetch it.
        return bool(commit) and self.git(*there, "cat-file", "-t", commit) == "commit"

    def git(self, *args: str) -> str:
        """What it printed; nothing if it failed, as it does where the harness has removed the repository."""
        argv = [*self.fence, "git", "-C", str(self.root), *args]
        done = subprocess.run(argv, env=self.own_env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return decode(done.stdout, "replace").strip() if done.returncode == 0 else ""

    def _inside(self, name: str) -> Path:
        name = f"{self.home}/{name[2:]}" if name.startswith("~/") else name
        folder = self.home if name.startswith(f"{self.home}/") else self.root
        if leaves_workspace(rest := name.removeprefix(f"{folder}/")):
            raise InputError(f"{self.case.profile.path}: files: {name!r} leaves the workspace. Make it relative.")
        return folder / rest

    def _write(self, path: Path, text: str) -> None:
        try:
            self._clear(path)
            path.write_text(text, encoding="utf-8")
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        except OSError as error:
            raise InputError(f"{self.case.profile.path}: files: {path.name}: {error.strerror}. Rename it.") from None

    def _run_git(self, *args: str) -> None:
        self._run(["git", *args], self.own_env, timeout_s=None)  # With a limit, Python waits by sleeping.

    def _run(
        self, argv: list[str], env: dict[str, str] | None = None, timeout_s: int | None = _SETUP_TIMEOUT_S
    ) -> None:
        log = self.scratch / "setup.log"
        try:
            self.run_logged(argv, log, env or self.setup_env, timeout_s).check_returncode()
        except (OSError, subprocess.SubprocessError) as error:
            said = log.read_bytes()[-4000:].decode(errors="replace")
            raise CannotJudge(f"the harness did not start: its set-up failed: {error}", said) from None

    def run_logged(
        self, argv: list[str], log: Path, env: dict[str, str], timeout_s: float | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        """Its output goes to a file, since a server or a child that it leaves running would keep a pipe open."""
        with log.open("wb") as output:
            return patience.run([*self.fence, *argv], timeout_s, cwd=self.root, env=env, stdout=output, stderr=output)

    def facts(self) -> list[TaskFacts]:
        return facts_of(self.scripts, self._scenario.checks, self._is_told("deps"), self._is_told("verify"))

    def _is_told(self, field: str) -> bool:
        """Whether the profile passes a field of the tasks on: it does if its output depends on it."""
        if not kind_of(self.profile).knows_tasks:
            return False
        other = {**self._names, "tasks": [{**task, field: ["other"]} for task in self._tasks.values()]}
        return any(self.render(source) != self._render(source, other) for source in self.profile.inputs)
