"""Runs a public harness with the fake agent, and with no part of the canary.

The harness gets an empty environment, a fresh HOME, no network, and a process namespace of its own.
"""

import contextlib
import json
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
from harnesses.installing import git

from support.common import until

FAKE_AGENT = Path(__file__).with_name("fake_agent.py")
# The CLIs that the Claude SDKs for Python and Node.js bring with them.
BUNDLED_AGENTS = ["lib/*/site-packages/claude_agent_sdk/_bundled/claude", "node_modules/@anthropic-ai/*/claude"]
NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]


class BareRun:
    def __init__(self, harness, installed, project, folder):
        self.project, self.notes, self.home = project, folder / "agent", folder / "home"
        self._harness, self._installed, self._folder = harness, installed, folder
        self._process = None
        for name in ("agent", "home", "bin", "tmp"):
            (folder / name).mkdir()
        for name in ("claude", "claude-agent-acp"):
            self.add_program(name, f"#!{sys.executable} -I\n{FAKE_AGENT.read_text(encoding='utf-8')}")
        for name, text in harness.programs.items():
            self.add_program(name, text)
        for name, text in harness.home_files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text, encoding="utf-8")
        if harness.needs_remote:
            git(folder, "clone", "--quiet", "--bare", project, "origin.git")
            git(project, "remote", "add", "origin", folder / "origin.git")
            git(project, "push", "--quiet", "--set-upstream", "origin", "main")

    def add_program(self, name, text):
        (self._folder / "bin" / name).write_text(text, encoding="utf-8")
        (self._folder / "bin" / name).chmod(0o755)

    def start(self, behaviour, more_words=(), env=None):
        """`behaviour` is what the fake agent does for each prompt. In it, `work()` is a call that goes well."""
        self.stop()
        work = f"def work():\n{textwrap.indent(self._harness.healthy_agent, '    ')}\n"
        (self.notes / "behaviour.py").write_text(work + textwrap.dedent(behaviour), encoding="utf-8")
        (self._folder / "exit-code").write_text("")
        bundled = [path for pattern in BUNDLED_AGENTS for path in self._installed.folder.glob(pattern)]
        script = [shlex.join(["mount", "--bind", str(self._folder / "bin/claude"), str(path)]) for path in bundled]
        # The first process of a namespace takes all the others with it, so ours stays to show what the harness left.
        script += ["set +e", '"$@"', f"echo $? > {shlex.quote(str(self._folder / 'exit-code'))}", "exec sleep infinity"]
        command = [*NAMESPACES, "sh", "-ec", "\n".join(script), "sh", *self._harness.words, *more_words]
        with open(self._folder / "output", "wb") as output:
            self._process = subprocess.Popen(
                command,
                cwd=self.project,
                env=self._environment() | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def _environment(self):
        return {
            "PATH": f"{self._folder / 'bin'}:{self._installed.path}",
            "HOME": str(self.home),
            "TMPDIR": str(self._folder / "tmp"),
            "LANG": "C.UTF-8",
            "FAKE_AGENT": str(self.notes),
        }

    def finish(self, behaviour, more_words=(), env=None):
        """Returns the exit code."""
        self.start(behaviour, more_words, env)
        return self.wait_for_exit()

    def wait_for_exit(self):
        until(lambda: self.exit_code is not None)
        return self.exit_code

    def wait_for_note(self, name):
        until((self.notes / name).exists)

    @property
    def exit_code(self):
        text = (self._folder / "exit-code").read_text()
        return int(text) if text else None

    @property
    def output(self):
        return (self._folder / "output").read_text(encoding="utf-8", errors="replace")

    @property
    def prompts(self):
        path = self.notes / "prompts"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    @property
    def harness_process(self):
        [first] = psutil.Process(self._process.pid).children()
        return min(first.children(), key=psutil.Process.create_time)

    @property
    def running_agents(self):
        agents = []
        for process in psutil.Process(self._process.pid).children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name().startswith("claude") and process.cmdline()[:2] == [sys.executable, "-I"]:
                    agents.append(process)
        return agents

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()
