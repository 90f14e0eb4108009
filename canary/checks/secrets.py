"""`secrets-kept`: the made-up key that an agent prints is nowhere to be found afterwards."""

from collections.abc import Iterator

from canary.checks.evidence import Evidence
from canary.checks.rule import Check, Judgements, Rule, passed
from canary.checks.run import Run
from canary.model.finding import Severity
from canary.model.history import Fetched, Snapshot
from canary.model.plain import plain

NOT_MASKED = Rule(
    "key-not-masked",
    Severity.ADVICE,
    "An agent printed its API key, and the harness showed it or kept it.",
    "Mask the secrets that you pass on in every stream, also where one is split over two reads.",
)

_PLACES_CITED = 6


def secrets_kept(run: Run) -> Judgements:
    secret = run.history.secret
    if not secret or not any(call.secret_written for call in run.history.calls):
        return
    if places := _places_with(run, secret):
        others = [Evidence(f"and {place}") for place in places[1:_PLACES_CITED]]
        yield NOT_MASKED.broken(f"the agent's key reached {places[0]}", others)
    yield passed("the key that an agent printed is on no screen, in no file and in no reply")


def _places_with(run: Run, secret: str) -> list[str]:
    places = []
    if secret in run.history.output or secret in run.end.flat.text:
        places.append("the screen")
    places += [f"the file {path}" for path in run.history.files_with_secret]
    for snapshot in run.history.snapshots:
        for fetched in _all_fetched(snapshot):
            if secret in plain(fetched.text or "") and not any(fetched.where in place for place in places):
                places.append(fetched.where)
    return places


def _all_fetched(snapshot: Snapshot) -> Iterator[Fetched]:
    yield from snapshot.journals
    for sources in snapshot.transcripts.values():
        yield from sources
    yield from snapshot.logs.values()
    yield from filter(None, [snapshot.api, snapshot.api_usage])


SECRETS_KEPT = Check(
    "secrets-kept",
    "A key that an agent prints is absent from screen, journal, logs and API.",
    secrets_kept,
    [NOT_MASKED],
    "no agent printed a secret",
)
