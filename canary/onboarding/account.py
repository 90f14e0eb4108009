"""What `canary init` tells its user: what it took, what it found out, and what is still missing."""

from collections.abc import Callable, Iterable, Iterator

from canary.history.project import ProjectCopy
from canary.onboarding.draft import Draft
from canary.onboarding.trials import Trial
from canary.report.text import enforcement
from canary.text.plain import count_of, shorten

Tell = Callable[[Iterable[str]], None]

_NAMES_SHOWN = 8
_LAST_LINES_SHOWN = 5


def of_project(project: ProjectCopy, draft: Draft) -> Iterator[str]:
    yield f"Each case gets a copy of this folder: {count_of(project.files, 'file')}, {project.state.origin}."
    if project.shared:
        yield f"Copied once, and shared by all cases: {_some(project.shared)}."
    for why in dict.fromkeys(project.left_out.values()):
        yield f"Left out, since {why}: {_some([name for name, one in project.left_out.items() if one == why])}."
    for edit in draft.keys.edit:
        yield f"{edit.file} names this folder by its full path, so a case's copy of it is changed to name that copy."


def of_first_call(trial: Trial, one_at_a_time: bool) -> Iterator[str]:
    call = trial.calls[0]
    words = (shorten(" ".join(word.split()), 60) for word in call.argv)
    yield f"It calls: {shorten(' '.join([call.agent, *words]))}"
    yield from _ways(trial)
    yield from sorted({note for call in trial.calls for note in call.notes})
    if one_at_a_time:
        yield "It does not run beside itself, so it is tried once at a time."
    if trial.history.given.io == "pty":
        yield "It works only on a terminal, so grade it with --io pty."


def _ways(trial: Trial) -> Iterator[str]:
    """How it reaches its agent and how it runs, where that is more than one process for each call."""
    call, history = trial.calls[0], trial.history
    if call.asked.protocol:
        protocol = "ACP" if call.asked.protocol == "acp" else f"the protocol of `{call.agent} {call.asked.protocol}`"
        yield f"It talks to a long-lived agent over {protocol}, so each turn is a call."
    elif call.agent == "claude" and any("--input-format" in word for word in call.argv):
        yield "It talks to the agent on stdin, as the Claude SDK does, so each prompt is a call."
    if call.asked.was_redirected:
        name = call.agent
        yield f"It does not take {name} from PATH. The stub runs in place of the real one, which is not changed."
    if history.seen.detached:
        yield "Its command returns while it works on, so a case lasts as long as it makes calls."
    if history.seen.detached and not (history.seen.let_go or history.profile.server):
        yield "It keeps your terminal, as a script does that forgets to `wait`. If that is meant, set policy.detaches."
    if history.profile.server:
        yield "It is a server, so a case stops it once its tasks have settled."
    if trial.outcome.result and trial.outcome.result.enforced:
        yield enforcement(trial.outcome.result.enforced)


def of_limit(draft: Draft) -> Iterator[str]:
    if draft.limit:
        yield f"Its limit on calls is {draft.limit.described}."


def of_ending(draft: Draft) -> Iterator[str]:
    agent, times = draft.keys.agent, draft.keys.policy.markers_needed
    if draft.plan:
        ticking = " The agent must tick it, so the stub does." if agent.ticks else ""
        yield f"Its plan is {draft.plan}, which each case makes from its own tasks.{ticking}"
    if agent.after_success:
        yield "It stops when the agent makes a file, so the stub of the last task does."
    if agent.says_done:
        often = f", said {times} times" if times > 1 else ""
        yield f"Its completion marker is {shorten(' '.join(agent.says_done.split()))}{often}."


def of_the_rest(draft: Draft, pause_s: float) -> Iterator[str]:
    keys = draft.keys
    if keys.role:
        yield f"Its calls that are no task are the roles: {_some([role.name for role in keys.role])}."
    if keys.tool:
        yield f"It also runs {_some(list(dict.fromkeys(tool.name for tool in keys.tool)))}, for which we stand in."
    if keys.remote:
        yield "It pushes or pulls, so each case gets a remote of its own."
    if keys.agent.commits:
        yield "The agent must commit its work, so the stub does."
    for key, lines in draft.source_lines.items():
        yield f"Its words for {key}: {shorten(lines[0].strip(), 100)}"
    if keys.fail_fast:
        yield "It stops at its first failure."
    yield from _of_its_files(draft)
    if pause_s >= 1:
        yield f"It pauses for up to {pause_s:.0f} s, so it is given {keys.max_gap_s:g} s to go on."


def _of_its_files(draft: Draft) -> Iterator[str]:
    keys = draft.keys
    if keys.transcript:
        yield f"It keeps transcripts in {_some(keys.transcript.files)}."
    if keys.server and keys.server.log:
        yield f"It prints nothing as it works, so {_some(keys.server.log)} stands in for its screen."
    if keys.journal:
        yield f"It keeps what it prints in {keys.journal.path}."


def of_refusal(trial: Trial) -> Iterator[str]:
    for call in trial.history.refused_for_good[:1] if trial.called_a_stub else []:
        yield f"The real {call.agent} refuses its call, which is a finding: {shorten(call.refusal or '')}"


def of_what_is_missing(trial: Trial, markers: list[str]) -> list[str]:
    """`trial` is a healthy run by the finished profile. Nothing is missing if that did its tasks and ended well."""
    if not trial.called_a_stub:
        return [f"By the finished profile, {trial.outcome.unjudged.message if trial.outcome.unjudged else 'it fails'}"]
    history, needed = trial.history, len(trial.attempt.scenario.task)
    called = {call.task_id for call in history.work_calls}
    no_marker = (
        f"It stopped on no marker that was tried, such as {_some(markers[:2])}. Put its own in `agent.says_done`."
    )
    advice = "Give it `{{ calls }}` as its limit in `command`, or make its plan from `tasks` under [files]."
    if unscripted := [role.name for role in trial.draft.keys.role if role.steps is None]:
        advice += f" Or it needs a certain reply from the role {unscripted[0]}: give that `steps`."
    if not trial.exited:
        return [f"It did not end: {history.seen.ending_detail}. {advice}", no_marker, *_last_words(trial)]
    if len(called) < needed:
        return [f"It made {len(called)} of the {needed} calls that the test run needed. {advice}", *_last_words(trial)]
    if history.seen.exit_code:
        marker = [] if trial.draft.keys.agent.says_done else [no_marker]
        return [f"It exited {history.seen.exit_code} although every agent succeeded.", *marker, *_last_words(trial)]
    if not _can_be_told_when_to_end(trial.draft):
        return [f"It made {count_of(len(history.work_calls), 'call')}, whatever it was told. {advice}"]
    return []


def _can_be_told_when_to_end(draft: Draft) -> bool:
    has_a_count = draft.limit or draft.plan or draft.keys.work == "tasks"
    return bool(has_a_count or draft.keys.agent.says_done or draft.keys.agent.after_success)


def _last_words(trial: Trial) -> list[str]:
    lines = [line for line in trial.output.split("\n") if line.strip()][-_LAST_LINES_SHOWN:]
    return ["Its last words were:", *(f"  | {shorten(line)}" for line in lines)] if lines else []


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(shorten(" ".join(name.split()), 60) for name in names[:_NAMES_SHOWN]) + more
