"""What `transcript-live` and `transcript-kept` both ask: what an agent wrote, and whether a transcript has it."""

import re

from canary.checks.evidence import at, fetched_at
from canary.checks.rule import NO_EVIDENCE, Judgement, Rule, passed
from canary.checks.run import Run
from canary.history import Call, Said, Snapshot
from canary.reading.wrapped import is_in_some_log
from canary.text.plain import plain, shorten

_SAID_MAX = 20  # So many texts are sought from each end of a call.
_SOURCES_CITED = 5


def texts_written(run: Run, call: Call) -> list[Said]:
    said = call.written.said
    texts = said if len(said) <= 2 * _SAID_MAX else said[:_SAID_MAX] + said[-_SAID_MAX:]
    # A call that succeeds has its cause only in a file that it wrote, and a transcript need not quote those.
    if call.written.cause_at and call.task_id and call.outcome != "success":
        texts = [*texts, Said(call.written.cause_at, run.truths[call.task_id].task.cause)]
    # By line, since a transcript may put a prefix before each; and around the secret, which it should mask.
    secret = run.given.secret
    breaks = f"\n|{re.escape(secret)}" if secret else "\n"
    return [Said(one.at, part) for one in texts for part in re.split(breaks, one.text) if plain(part)]


def holds_all(run: Run, snapshot: Snapshot, call: Call, wanted: list[Said], rule: Rule, when: str) -> Judgement:
    attempt = f" (attempt {call.attempt})" if call.attempt > 1 and run.kind.knows_tasks else ""
    whose, about = f"the transcript of {run.name_of(call)}{attempt}", [call.task_id]
    sources = snapshot.transcripts.get(call.task_id or "")
    if sources is None:
        return NO_EVIDENCE.broken(f"{whose} was not asked for")
    texts = [source.text for source in sources if source.text is not None]
    tried = [fetched_at(snapshot, source) for source in sources[:_SOURCES_CITED]]
    if not texts:
        return rule.broken(f"{whose} could not be fetched {when}", tried, about)
    missing = first_missing(snapshot, call, wanted)
    if missing is None:
        return passed(f"{whose} was fetched {when}", tried)
    evidence = [at(missing.at, f"the agent wrote: {shorten(missing.text)}"), *tried]
    # It may be in the part that we did not read.
    if any(source.cut for source in sources):
        return NO_EVIDENCE.broken(f"{whose} is too long to search", evidence)
    return rule.broken(f"{whose} lacked what the agent had already written, {when}", evidence, about)


def first_missing(snapshot: Snapshot, call: Call, wanted: list[Said]) -> Said | None:
    texts = [source.text for source in snapshot.transcripts.get(call.task_id or "", []) if source.text is not None]
    return next((said for said in wanted if not is_in_some_log(said.text, texts)), None)
