"""Drives the harness's core with no process, file or clock."""

import json
from collections import deque

from canary.runplan.core import messages as msg
from canary.runplan.core.context import Context
from canary.runplan.core.inputs.plan import parse_plan
from canary.runplan.core.inputs.settings import parse_settings
from canary.runplan.core.records import codec
from canary.runplan.core.records import events as ev
from canary.runplan.core.records.masking import Secrets
from canary.runplan.core.records.phases import latest_logs
from canary.runplan.core.records.state import Run
from canary.runplan.core.step import Core

START_MS = 1_800_000_000_000


def frame(**fields):
    return json.dumps(fields).encode() + b"\n"


def say(text):
    return frame(type="assistant", message={"content": [{"type": "text", "text": text}]})


def result(text="STATUS: done", **fields):
    return frame(**{"type": "result", "subtype": "success", "is_error": False, "result": text, **fields})


def error(text, **fields):
    return result(text, is_error=True, **fields)


def fold(records):
    run = Run()
    for record in records:
        run.apply(record)
    return run


def reply(output=b"", code=0, change=True):
    """What one process does. With `code=None` it stays."""
    return output, code, change


class World:
    """`script` maps (task, seat or command) to its replies, of which the last repeats. The rest succeeds."""

    def __init__(self, *tasks, settings="", script=None, meta=None, secrets=()):
        tables = [{"id": task} if isinstance(task, str) else task for task in tasks]
        records = [{"type": "meta", **(meta or {})}]
        records += [{"type": "task", "desc": "do it", "verify": ["check"], **table} for table in tables]
        self.plan = parse_plan("\n".join(map(json.dumps, records)).encode(), "plan")
        self.settings = parse_settings(settings.encode(), "settings")
        self.script = {key: list(replies) for key, replies in (script or {}).items()}
        self.secrets = Secrets(secrets)
        self.records, self.spawns, self.answers, self.files, self.versions = [], [], [], {}, {}
        self.ms = 0

    @property
    def now(self):
        return msg.Now(START_MS + self.ms, self.ms)

    def _boot(self):
        run, logs = fold(self.records), latest_logs(self.files)
        self.core = Core(Context("r", "/runs", self.plan, self.settings, self.secrets, run, logs=logs))

    def start(self):
        self._boot()
        tasks = [task.id for task in self.plan.tasks]
        started = ev.RunStarted(tasks=tasks, base_commit="base", stall_ms=round(self.settings.stall_s * 1000))
        return self._settle(self.core.start(started, self.now))

    def resume(self, upto=None, retry=(), **options):
        """As if the harness had died after `upto` records."""
        self.records = self.records[:upto]
        self._boot()
        return self._settle(self.core.resume(ev.RunResumed(), retry, self.now, **options))

    def send(self, message):
        return self._settle(self.core.step(message, self.now))

    def wait(self, seconds, every=0.1):
        for _ in range(round(seconds / every)):
            self.ms += round(every * 1000)
            self.send(msg.Tick())
        return self

    def of(self, kind, task=None):
        return [r for r in self.records if isinstance(r, kind) and task in (None, getattr(r, "task_id", None))]

    def outcome(self):
        tasks = fold(self.records).tasks.values()
        return {task.id: task.block.failure_class if task.block else task.status for task in tasks}

    def _settle(self, effects):
        inputs = deque()
        while True:
            for effect in effects:
                inputs += self._perform(effect)
            if not inputs:
                return self
            self.ms += 1
            effects = self.core.step(inputs.popleft(), self.now)

    def _perform(self, effect):
        match effect:
            case msg.Emit():
                self.records.append(codec.decode(codec.encode(effect.record)))
            case msg.Write():
                self.files[effect.path] = ("" if effect.fresh else self.files[effect.path]) + effect.text
            case msg.Spawn():
                return self._spawn(effect)
            case msg.Stop():
                return [msg.Exited(effect.task_id, -15)]
            case msg.Prepare():
                return [msg.GitDone(effect.task_id, "base")]
            case msg.Commit():
                version = self.versions.get(effect.task_id)
                return [msg.GitDone(effect.task_id, f"c{version}" if version else "base", "a.txt" if version else "")]
            case msg.Land() | msg.CheckOut() | msg.EndSetup():
                needs_setup = isinstance(effect, msg.CheckOut) and effect.has_setup and effect.user != "review"
                return [msg.GitDone(effect.task_id, effect.commit, needs_setup=needs_setup)]
            case msg.SaveWork():
                return [msg.WorkSaved(effect.task_id, effect.branch, has_work=effect.task_id in self.versions)]
            case msg.Answer():
                self.answers.append(effect.outcome)
        return []

    def _spawn(self, spawn):
        self.spawns.append(spawn)
        task, seat = spawn.task_id, spawn.env.get("RUNPLAN_SEAT")
        replies = self.script.get((task, seat or spawn.argv[-1]), [reply(result() if seat else b"")])
        output, code, change = replies.pop(0) if len(replies) > 1 else replies[0]
        if change and seat not in (None, "review"):
            self.versions[task] = self.versions.get(task, 0) + 1
        inputs = [msg.Spawned(task, 1000 + len(self.spawns))]
        inputs += [msg.Output(task, "stdout", output)] if output else []
        return inputs + ([] if code is None else [msg.Exited(task, code)])
