"""A user's repository with `runplan` run in it for real. Its agents are shell snippets, not the canary's stub."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import pexpect
import requests
from pexpect.fdpexpect import fdspawn

from support.common import BIN, DEADLINE_S, until

CLAUDE = r"""#!/bin/sh
say() { printf '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n' "$1"; }
result() { printf '{"type":"result","subtype":"success","is_error":%s,"result":"%s"%s}\n' "$1" "$2" "${3:+,$3}"; }
work() { echo "$RUNPLAN_ATTEMPT_ID" > "$RUNPLAN_TASK_ID.txt"; }
succeed() { result false 'STATUS: done' "$1"; }
hold() { echo $$ > "$FAKE/$1.pid"; read -r _ < "$FAKE/$1"; }
echo "$RUNPLAN_TASK_ID $RUNPLAN_SEAT $*" >> "$FAKE/calls"
nth=$(grep -c "^$RUNPLAN_TASK_ID $RUNPLAN_SEAT " "$FAKE/calls")
script="$FAKE/$RUNPLAN_TASK_ID.$RUNPLAN_SEAT"
if [ -f "$script" ]; then . "$script"; exit; fi
[ "$RUNPLAN_SEAT" = review ] || { say "working on $RUNPLAN_TASK_ID"; work; }
succeed
"""


class Project:
    def __init__(self, folder, parent_of_root=None):
        self.root, self.fake = (parent_of_root or folder) / "my répo", folder / "fake"
        self.root.mkdir()
        self.fake.mkdir()
        (self.fake / "claude").write_text(CLAUDE)
        (self.fake / "claude").chmod(0o755)
        self.env = {"PATH": f"{self.fake}:{BIN}:/usr/bin:/bin", "HOME": str(folder), "FAKE": str(self.fake)}
        self.env["CHECKOUT"] = str(self.root)
        self._harnesses = []
        self.git("init", "-q", "-b", "main")
        self.commit({"README.md": "mine\n"})

    def git(self, *args):
        identity = ["-c", "user.name=User", "-c", "user.email=user@localhost"]
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, env=self.env, text=True).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.root / name).write_text(text)
        self.git("add", *files)
        self.git("commit", "-qm", "the user's work")

    def plan(self, *tasks, settings=None, **meta):
        """A task is an id, or a table with one."""
        tables = [{"id": task} if isinstance(task, str) else task for task in tasks]
        records = [{"type": "task", "desc": "do it", "verify": [f"test -s {t['id']}.txt"], **t} for t in tables]
        (self.root / "plan.jsonl").write_text(
            "".join(json.dumps(r) + "\n" for r in [{"type": "meta", **meta}, *records])
        )
        if settings is not None:
            (self.root / "runplan.toml").write_text(settings)

    def agent(self, task, script, seat="coder"):
        (self.fake / f"{task}.{seat}").write_text(script + "\n")
        for name in re.findall(r"\bhold (\w+)", script):
            if not (self.fake / name).exists():
                os.mkfifo(self.fake / name)

    def release(self, name):
        def opened():
            with contextlib.suppress(OSError):  # Until the agent has its end open.
                return os.open(self.fake / name, os.O_WRONLY | os.O_NONBLOCK)

        with open(until(opened), "w") as gate:
            gate.write("go\n")

    def calls(self):
        return (self.fake / "calls").read_text().splitlines() if (self.fake / "calls").exists() else []

    def runplan(self, *args, **env):
        return subprocess.run(
            [BIN / "runplan", *args],
            cwd=self.root,
            env={**self.env, **env},
            capture_output=True,
            encoding="utf-8",
            timeout=DEADLINE_S,
            check=False,
        )

    def run(self, *args, **env):
        return self.runplan("run", "plan.jsonl", *args, **env)

    def start(self, *args):
        self._harnesses.append(Live(self, args or ("run", "plan.jsonl")))
        return self._harnesses[-1]

    def stop_runplans(self):
        for started in self._harnesses:
            started.process.terminate()
            started.process.wait(DEADLINE_S)
            started.process.stdout.close()

    @property
    def run_folder(self):
        (folder,) = (self.root / ".runplan").iterdir()
        return folder

    @property
    def clones(self):
        return Path(json.loads((self.run_folder / "setup.json").read_bytes())["clones"])

    def records(self, kind=None, task=None):
        lines = (self.run_folder / "journal.jsonl").read_bytes().split(b"\n")[:-1]
        records = [json.loads(line) for line in lines]
        return [r for r in records if kind in (None, r["kind"]) and task in (None, r.get("taskId"))]

    def status(self):
        return json.loads(self.runplan("status", "--json").stdout)

    def classes(self):
        return {task["id"]: task["failureClass"] or task["status"] for task in self.status()["tasks"]}


class Live:
    """A `runplan` that is still going, on a pipe."""

    def __init__(self, project, args):
        self.process = subprocess.Popen(
            [BIN / "runplan", *args],
            cwd=project.root,
            env=project.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._spawn = fdspawn(self.process.stdout.fileno(), timeout=DEADLINE_S, encoding="utf-8")
        self.printed = ""
        self.url = self.expect(r"(http://127\.0\.0\.1:\d+)\S*\n")[1]

    def expect(self, pattern):
        self._spawn.expect(re.compile(pattern))
        self.printed += self._spawn.before + self._spawn.after
        return self._spawn.match

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False
            return session.request(method, self.url + path, timeout=DEADLINE_S, **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def finish(self):
        self._spawn.expect(pexpect.EOF)
        self.printed += self._spawn.before
        return self.process.wait(DEADLINE_S)
