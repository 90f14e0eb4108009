"""A small history, written by hand, on which a test changes one thing."""

import msgspec

from canary.checks import judge
from canary.history import Asked, Call, Fetched, History, Hold, Line, Moment, Said, Snapshot, TaskFacts
from canary.history.call import Written
from canary.history.history import Seen
from canary.spec.profile import TranscriptSources
from canary.spec.profile_loader import load_profile

PROFILE = msgspec.structs.replace(
    load_profile("reference").file, journal=None, api=None, transcript=TranscriptSources(["log"])
)

BLOCK = ["task a blocked: agent-error (cause-x)", "log: a.log", "| it ends with cause-x"]

LOG = "it begins\nit ends with cause-x\n"


def moment(seq):
    return Moment(seq, seq * 1000)


def lines(texts, seq=4):
    return [Line(moment(seq), text) for text in texts]


def story(screen=BLOCK, after=(), log=LOG, transcript=LOG, outcome="failure", exit_code=1, **changes):
    """Task a fails at 3, the screen is written at 4, and the sentinel is held until 9."""
    failed = call(1, "a", 1, outcome, 3)
    failed.written = Written(said=[Said(moment(2), "it begins")], cause_at=moment(2))
    logs = {"a.log": Fetched("a.log", log)}
    snapshot = Snapshot(moment(9), lines(screen), transcripts={"a": [Fetched("log", transcript)], "s": []}, logs=logs)
    last = Snapshot(moment(12), lines(screen) + lines(after, 11), logs=logs, transcripts=snapshot.transcripts)
    fields = {
        "profile": PROFILE,
        "tasks": [TaskFacts("a", "cause-x", failure_class="agent-error"), TaskFacts("s", "cause-s", sentinel=True)],
        "calls": [failed, call(2, "s", 1, "success", 10)],
        "holds": [Hold(2, "s", moment(2), snapshot)],
        "seen": Seen(ending="exited", exit_code=exit_code, last_snapshot=last),
    }
    return History(**{**fields, **changes})


def call(number, task_id, started, outcome, ended):
    return Call(number, moment(started), Asked("claude"), "task", task_id, outcome=outcome, ended=moment(ended))


def result_of(history, check):
    return next(one for one in judge(history) if one.check == check)
