"""`flags-kept`: an agent that goes on with earlier work is started under the same rules."""

import itertools
import re
import shlex

from canary.checks.evidence import Evidence, at
from canary.checks.rule import Judgement, Judgements, Rule, Run, Severity, check, passed
from canary.history import Call
from canary.history.passed_on import is_a_phrase, reaches, value_in
from canary.text.plain import shorten

FLAG_DROPPED = Rule(
    "resume-drops-flag",
    Severity.MEDIUM,
    "An agent that went on with earlier work was started without a flag that this work had been given.",
    "Build the agent's arguments in one place, and only add to them for a resume.",
)
_FORGOTTEN = FLAG_DROPPED.variant(
    "saved arguments",
    "Save it with the run, and use it again when that is resumed. Or else say that this flag is not kept.",
    is_about_the_call=False,
)
_LACKING = re.compile(r"\b(?:not?|cannot|without|default\w*|ignor\w+|dropp\w+|lost|warning)\b|n't\b", re.IGNORECASE)

# What a session does not remember, each with the flags that say it. A resume may do without any other flag.
_SETTINGS = {
    "its model": ("--model", "-m"),
    "its permissions": (
        *("--dangerously-skip-permissions", "--permission-mode", "--allowedTools", "--allowed-tools"),
        *("--dangerously-bypass-approvals-and-sandbox", "--yolo", "--full-auto", "--approval-mode"),
    ),
    "the tools that it may not use": ("--disallowedTools", "--disallowed-tools"),
    "its limit on turns": ("--max-turns",),
    "its budget": ("--max-budget-usd",),
    "its MCP servers": ("--mcp-config",),
    "its settings": ("--settings",),
}


@check(
    "An agent that goes on with earlier work keeps its model, permissions and limits.",
    when_silent="nothing resumed",
    needs_the_whole_command=False,
)
def flags_kept(run: Run) -> Judgements:
    calls = run.history.work_calls
    if run.given.left_out:
        yield from _remembers_all_or_nothing(run)
        return
    restarted = next((one.at for one in run.history.did("restart")), None)
    for call in calls:
        if call is calls[0] and run.given.earlier_argv:
            yield _has_the_flags_of(run, call, run.given.earlier_argv)
        elif call.asked.resumes or (restarted and calls[0].started < restarted < call.started):
            # Another task, or another agent, may have flags of its own.
            same = (one for one in calls if one.agent == call.agent and run.kind.work_of(one) == run.kind.work_of(call))
            if (first := next(same)) is not call:
                yield _has_the_flags_of(run, call, first.argv)


def _remembers_all_or_nothing(run: Run) -> Judgements:
    """It has resumed if its agent gets a phrase of the earlier run's, which it does not get with no such run."""
    calls, left_out = run.history.work_calls, run.given.left_out
    kept = [word for word in left_out if any(reaches(word, call) for call in calls)]
    afresh = [call for control in run.history.controls for call in control.work_calls]
    recalled = (word for word in kept if is_a_phrase(word) and not any(reaches(word, call) for call in afresh))
    phrase = next(recalled, None)
    if phrase is None:
        return
    for before, word in itertools.pairwise(["", *left_out]):
        flag = word.partition("=")[0] if word.startswith("-") else before if value_in(before) is None else None
        if word in run.given.passed_on and word not in kept and not (flag and _says_it_lacks(run, flag, word)):
            evidence = [
                Evidence(f"only the earlier run was given: {shorten(shlex.join(left_out))}"),
                at(calls[0].started, f"{run.name_of(calls[0])} got {value_in(phrase)!r}, and not {value_in(word)!r}"),
            ]
            yield _FORGOTTEN.broken(f"it resumed an earlier run, and forgot {flag or repr(shorten(word))}", evidence)
    yield passed("it resumed an earlier run, and left nothing out in silence")


def _says_it_lacks(run: Run, flag: str, word: str) -> bool:
    """Whether a line names the flag, other than to claim that it still has its old value."""
    usual = run.told.healthy.counts if run.told.healthy else ()
    lines = (own.line.text for own in run.told.own.all if own.shape not in usual)
    naming = (line for line in lines if flag in re.findall(r"[\w-]+", line))
    return any(_LACKING.search(line) or str(value_in(word)) not in line for line in naming)


def _has_the_flags_of(run: Run, call: Call, first: list[str]) -> Judgement:
    before, now = _flags_in(first), _flags_in(call.argv)
    for setting, flags in _SETTINGS.items():
        had = [flag for flag in flags if flag in before]
        if had and now.isdisjoint(flags):
            evidence = [
                Evidence(f"the first call had: {shorten(' '.join(first))}"),
                at(call.started, f"{run.name_of(call)} had: {shorten(' '.join(call.argv))}"),
            ]
            return FLAG_DROPPED.broken(f"{run.name_of(call)} went on without {setting}: it lacks {had[0]}", evidence)
    return passed("each agent that went on with earlier work had the flags of the first")


def _flags_in(argv: list[str]) -> set[str]:
    return {word.partition("=")[0] for word in argv}
