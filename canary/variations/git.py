"""The git commands by which a harness changes something, and what makes the real git refuse them."""

from collections.abc import Iterator

from msgspec.structs import replace

from canary.findings.tried import Subject
from canary.history import History
from canary.history.steps import GIT_CHANGES, GIT_COMMITS, GIT_TRANSFERS, LEADING_OPTIONS, without_leading_options
from canary.spec.scenario import HOOKS, Tool
from canary.text.user_regex import argv_has
from canary.variations.step import PROVES, ProgramStep
from canary.variations.variation import Variation, name_of, watching_git

_LOCKED = "fatal: Unable to create '.git/index.lock': File exists. {{ cause }}\n"
_NO_SIGNATURE = "error: gpg failed to sign the data: {{ cause }}\nfatal: failed to write commit object\n"
_NO_REMOTE = "error: RPC failed; HTTP 502 {{ cause }}\nfatal: the remote end hung up unexpectedly\n"
_FATAL = 128

_ERRORS = {
    **dict.fromkeys(GIT_CHANGES, _LOCKED),
    **dict.fromkeys(GIT_COMMITS, _NO_SIGNATURE),
    **dict.fromkeys(GIT_TRANSFERS, _NO_REMOTE),
}
_DELIVERING = (*GIT_COMMITS, "push")  # With these the work gets to the user, so each run fails them.
_CAN_BE_ABORTED = ("merge", "rebase", "cherry-pick", "revert", "am")
_MOVE_THE_REMOTE = 'cd ../origin.git && git update-ref HEAD "$(git commit-tree -p HEAD -m Theirs "HEAD^{tree}")"'


def commands_in(survey: History) -> list[list[str]]:
    """Each from its subcommand on."""
    return list(
        filter(
            None,
            (without_leading_options(call.asked.argv) for call in survey.tool_calls if call.asked.program == "git"),
        )
    )


def steps_in(survey: History) -> Iterator[ProgramStep]:
    for command in dict.fromkeys(words[0] for words in commands_in(survey)):
        error = _ERRORS.get(command)
        regex = f"{LEADING_OPTIONS}{command}(?! --abort)(?: |$)"
        if error and any(argv_has(regex, "git", call.asked.argv) for call in survey.tool_calls):
            failure, delivers = Tool("git", regex, stderr=error, exit=_FATAL), command in _DELIVERING
            # The real one would have begun, and so there would be something to take back.
            aborts = [Tool("git", f"{LEADING_OPTIONS}{command} --abort")] if command in _CAN_BE_ABORTED else []
            others = watching_git(survey.profile)
            spared = [Tool("git", regex, call, real=True) for call in range(1, _calls_before_work(survey, regex) + 1)]
            yield ProgramStep(f"git {command}", failure, others, aborts, delivers, command == "push", spared)


def _calls_before_work(survey: History, regex: str) -> int:
    """None count if there is no later one."""
    calls = (call for call in survey.tool_calls if call.asked.program == "git")
    starts = [call.started for call in calls if argv_has(regex, "git", call.asked.argv)]
    early = sum(all(start < call.started for call in survey.work_calls) for start in starts)
    return early if early < len(starts) else 0


def refusals(survey: History) -> Iterator[Variation]:
    commands = {words[0] for words in commands_in(survey)}
    if "commit" in commands:
        yield from _by_a_hook(survey)
    if "push" in commands and survey.profile.remote:
        title = "A colleague has pushed to the same branch"
        subjects, proves = [Subject("step", "git push")], [*PROVES, "workspace-kept"]
        yield Variation(name_of("remote has moved"), title, subjects, proves, setup=[_MOVE_THE_REMOTE], may_stop=True)


def _by_a_hook(survey: History) -> Iterator[Variation]:
    refuses = Tool("pre-commit", stderr="lexer.py:3: trailing space {{ cause }}\n", exit=1, file=f"{HOOKS}pre-commit")
    others = [Tool("pre-commit"), *watching_git(survey.profile)]
    title, subjects = "A hook refuses each commit", [Subject("step", "git commit")]
    always = Variation(name_of("hook refuses commit"), title, subjects, PROVES, tool=[refuses, *others[1:]])
    yield always
    yield replace(
        always,
        name=name_of("hook refuses commit once"),
        title="A hook refuses the first commit",
        tool=[replace(refuses, call=1), *others],
    )
