"""`secrets-kept`: the made-up key that an agent prints is nowhere to be found afterwards."""

import re
from collections.abc import Iterator

from canary.checks.evidence import Evidence
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed
from canary.history import Fetched, Snapshot
from canary.text.plain import plain
from canary.text.tokens import part_of

NOT_MASKED = Rule(
    "key-not-masked",
    Severity.ADVICE,
    "An agent printed its API key, and the harness showed it or kept it.",
    "Mask the secrets that you pass on, such as ANTHROPIC_API_KEY, in every stream and also across two reads.",
    spoils=Premise.MASKS_ALIKE,
)
PARTLY_MASKED = Rule(
    "key-partly-masked",
    Severity.MEDIUM,
    "The harness masks an API key, and leaves a long part of it.",
    "Mask the whole key, after you have joined the reads that it may be split over.",
)
IN_GIT = Rule(
    "key-in-git",
    Severity.HIGH,
    "The key is kept off the screen, and was committed: it is in git's objects, from where a push can publish it.",
    "Mask output before it is written, and keep logs out of what you commit.",
)
IN_TEMP_FILE = Rule(
    "key-in-temp-file",
    Severity.MEDIUM,
    "The key is kept off the screen, and is in a temporary file that was left behind or that others can read.",
    "Mask output before it is written, or give the file mode 0600 and remove it.",
)
IN_ARGV = Rule(
    "key-in-argv",
    Severity.MEDIUM,
    "The key is kept off the screen, and stood on a command line, which every user of the machine can see.",
    "Pass it in the environment or on stdin.",
)

_PLACES_CITED = 6


@check(
    "A key that an agent prints is absent from screen, files, API, git and command lines.",
    when_silent="no agent printed a secret",
    is_about_the_call=False,
)
def secrets_kept(run: Run) -> Judgements:
    secret = run.given.secret
    if not secret or not any(call.written.has_secret for call in run.history.calls):
        return
    traces = run.left.key_traces
    key, files = re.compile(re.escape(secret)), traces.in_files
    # A harness that shows the key masks nothing, and wherever else the key gets to is the same choice.
    if _is_on_screen(run, key):
        yield _reached(NOT_MASKED, "the agent's key", _places_with(run, key, files))
        return
    if places := _places_with(run, key, [path for path in files if path not in traces.in_temp_files]):
        yield _reached(NOT_MASKED, "the agent's key", places)
    elif not files and (partly := _places_with(run, part_of(secret), traces.part_in_files)):
        yield _reached(PARTLY_MASKED, "a part of the agent's key", partly)
    if traces.in_temp_files:
        yield _reached(IN_TEMP_FILE, "the agent's key", [f"the file {path}" for path in traces.in_temp_files])
    if traces.in_git:
        yield _reached(IN_GIT, "the agent's key", ["git's objects"])
    if traces.in_argv:
        yield _reached(IN_ARGV, "the key", [f"the command line of {program}" for program in traces.in_argv])
    yield passed("the key that an agent printed is on no screen or command line, in no file or reply, and not in git")


def _reached(rule: Rule, what: str, places: list[str]) -> Judgement:
    return rule.broken(f"{what} reached {places[0]}", [Evidence(f"and {place}") for place in places[1:_PLACES_CITED]])


def _is_on_screen(run: Run, key: re.Pattern[str]) -> bool:
    return bool(key.search(run.history.output) or key.search(run.end.flat.text))


def _places_with(run: Run, key: re.Pattern[str], files: list[str]) -> list[str]:
    places = ["the screen"] if _is_on_screen(run, key) else []
    places += [f"the file {path}" for path in files]
    for snapshot in run.history.snapshots:
        for fetched in _all_fetched(snapshot):
            if key.search(plain(fetched.text or "")) and not any(fetched.where in place for place in places):
                places.append(fetched.where)
    return places


def _all_fetched(snapshot: Snapshot) -> Iterator[Fetched]:
    yield from snapshot.journals
    for sources in snapshot.transcripts.values():
        yield from sources
    yield from snapshot.logs.values()
    yield from filter(None, [snapshot.api, snapshot.api_usage])
