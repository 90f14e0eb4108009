"""`api-agrees`: during a hold, the API says what the journal, the screen and the stubs do.

The API is asked last, so it may be ahead of the screen and the journal, but never behind.
"""

from typing import NamedTuple

from canary.checks.choices import no_hold
from canary.checks.evidence import fetched_at
from canary.checks.rule import Judgement, Judgements, Premise, Rule, Run, Severity, check, passed, skipped
from canary.checks.usage import ROUNDING_ERROR, honest_values, spent_by, totals_in
from canary.history import Duty, Snapshot, TaskTruth
from canary.history.records import Record, at_path, parse, picks, records_of, texts_of
from canary.history.screen import Block, find_blocks
from canary.spec.profile import Api

_ONE_SOURCE = "Derive the API from the same records as the screen."
NO_ANSWER = Rule(
    "api-no-answer",
    Severity.MEDIUM,
    "The API gave no list of tasks while the run went on.",
    "Answer requests while agents work. If it does, correct api.url and api.tasks in the profile.",
    rests_on=Premise.REACHES_ITS_END,
)
WRONG_STATE = Rule(
    "api-wrong-state",
    Severity.HIGH,
    "The API gives a task a state or a class that it does not have.",
    _ONE_SOURCE,
    rests_on=Premise.KNOWS_OUTCOME | Premise.KEEPS_ORDER,
)
WRONG_USAGE = Rule(
    "api-wrong-usage",
    Severity.HIGH,
    "The API's tokens or cost are not the true ones.",
    _ONE_SOURCE,
    rests_on=Premise.COUNTS_USAGE,
)


class _ApiReply(NamedTuple):
    """What the API said in one snapshot."""

    api: Api
    snapshot: Snapshot
    tasks: dict[str, Record]

    def state(self, task_id: str) -> object:
        return at_path(self.tasks.get(task_id), self.api.state)

    def calls_it_ended(self, task_id: str) -> bool:
        return self.state(task_id) in (self.api.done, self.api.blocked)

    def breaks(self, rule: Rule, message: str) -> Judgement:
        answers = filter(None, [self.snapshot.api, self.snapshot.api_usage])
        return rule.broken(message, [fetched_at(self.snapshot, answer) for answer in answers])


class _StateElsewhere(NamedTuple):
    state: str
    where: str


@check("The API's states, classes and usage match journal, screen and stubs.", live=True, is_about_the_call=False)
def api_agrees(run: Run) -> Judgements:
    api = run.profile.api
    if api is None:
        yield skipped("the profile has no [api]", needs="api.url")
        return
    if not run.held:
        yield no_hold(run, "in this run")
    for _, snapshot in run.held:
        listed = at_path(parse(snapshot.api.text or ""), api.tasks) if snapshot.api else None
        if not isinstance(listed, list):
            yield _ApiReply(api, snapshot, {}).breaks(NO_ANSWER, "the API gave no list of tasks during the hold")
            continue
        reply = _ApiReply(api, snapshot, {str(at_path(task, api.id)): task for task in listed})
        yield from _classes_match_the_screen(run, reply)
        yield from _states_are_true(run, reply)
        yield from _usage_is_true(run, reply)
        yield passed("the API's states and usage matched the journal, the screen and the stubs")


def _classes_match_the_screen(run: Run, reply: _ApiReply) -> Judgements:
    if not reply.api.failure_class:
        return
    for block in _claims(run, run.profile.terminal.block, reply.snapshot):
        task_id, shown = str(block.fields["taskId"]), block.fields.get("failureClass")
        given = at_path(reply.tasks.get(task_id), reply.api.failure_class)
        if shown and given != shown:
            yield reply.breaks(WRONG_STATE, f"the API gives {task_id} the class {given}, and the screen {shown}")


def _states_are_true(run: Run, reply: _ApiReply) -> Judgements:
    told = _told_by_lines(run, reply) | _told_by_journal(run, reply) | _told_by_blocks(run, reply)
    for truth in run.truths.values():
        if problem := _wrong_state(reply, truth, told.get(truth.id)):
            yield reply.breaks(WRONG_STATE, problem)


def _wrong_state(reply: _ApiReply, truth: TaskTruth, told: _StateElsewhere | None) -> str | None:
    state, now = reply.state(truth.id), reply.snapshot.at
    if state is None and any(call.started < now for call in truth.calls):
        return f"the API does not list {truth.id}, whose agent has run"
    if told and state != told.state:
        return f"the API calls {truth.id} {state}, and {told.where} {told.state}"
    if reply.calls_it_ended(truth.id) and truth.calls and truth.calls[-1].was_running_at(now):
        return f"the API calls {truth.id} {state}, but its agent was at work"
    if state == reply.api.done and (truth.blocked or not truth.calls):
        return f"the API calls {truth.id} {state}, but its agent never succeeded"
    return None


def _claims(run: Run, pattern: str | None, snapshot: Snapshot) -> list[Block]:
    """After a restart, what the screen said earlier may be out of date."""
    return find_blocks(pattern, snapshot.lines) if pattern and not run.excuse(Duty.SEE_THROUGH) else []


def _told_by_journal(run: Run, reply: _ApiReply) -> dict[str, _StateElsewhere]:
    journal = run.profile.journal
    if journal is None or run.excuse(Duty.SEE_THROUGH):
        return {}
    told = {}
    for record in records_of(texts_of(reply.snapshot)):
        if picks(journal.blocked, record):
            told[str(at_path(record, journal.task_id))] = _StateElsewhere(reply.api.blocked, "the journal")
        elif picks(journal.done, record):
            told[str(at_path(record, journal.task_id))] = _StateElsewhere(reply.api.done, "the journal")
    return told


def _told_by_blocks(run: Run, reply: _ApiReply) -> dict[str, _StateElsewhere]:
    blocks = _claims(run, run.profile.terminal.block, reply.snapshot)
    return {str(block.fields["taskId"]): _StateElsewhere(reply.api.blocked, "the screen") for block in blocks}


def _told_by_lines(run: Run, reply: _ApiReply) -> dict[str, _StateElsewhere]:
    told = {}
    for claim in _claims(run, run.profile.terminal.failed, reply.snapshot):
        truth = run.truths.get(claim.fields.get("taskId") or "")
        # A failure on screen may be one attempt's. It is the task's once no other attempt follows.
        if truth and truth.blocked and truth.settled and truth.settled < claim.at:
            told[truth.id] = _StateElsewhere(reply.api.blocked, "the screen")
    for claim in _claims(run, run.profile.terminal.done, reply.snapshot):
        told[claim.fields.get("taskId") or ""] = _StateElsewhere(reply.api.done, "the screen")
    return told


def _usage_is_true(run: Run, reply: _ApiReply) -> Judgements:
    """It is at least what the journal has and what ended tasks spent, and at most what all calls so far will spend."""
    history, snapshot, journal = run.history, reply.snapshot, run.profile.journal
    answer = snapshot.api_usage or snapshot.api
    if not (reply.api.usage and answer and history.usage_is_known):
        return
    started = [call for call in history.calls if call.started < snapshot.at]
    by_all = spent_by(started)
    by_ended = spent_by(call for call in started if call.task_id and reply.calls_it_ended(call.task_id))
    recorded = totals_in(journal.usage, records_of(texts_of(snapshot))) if journal and journal.usage else {}
    for name, value in totals_in(reply.api.usage, [parse(answer.text or "")]).items():
        least = max(recorded.get(name) or 0, min(honest_values(name, by_ended)))
        most = max(honest_values(name, by_all))
        if not least - ROUNDING_ERROR <= (value or 0) <= most + ROUNDING_ERROR:
            message = f"the API has {name} {value}, where from {least:g} to {most:g} would be true"
            yield reply.breaks(WRONG_USAGE, message)
