"""A harness's *steps* are its calls of roles and tools. This says which of them the scenario made fail, and how."""

import itertools
import re
from typing import Literal, NamedTuple

from canary.history.call import Call, ToolCall
from canary.history.history import History
from canary.history.moment import Moment
from canary.spec.scenario import Tool
from canary.text.tokens import IN_AGENT_TEXT
from canary.text.user_regex import argv_has

StepKind = Literal[
    "role",
    "git",  # Also one of its hooks. We can see what came of it.
    "pull request",  # It is opened or merged by a stand-in, so we cannot.
    "tool",
]

FORGES = ("gh", "glab")
GIT_COMMITS = ("commit", "commit-tree", "merge", "rebase", "cherry-pick")
GIT_TRANSFERS = ("push", "pull", "fetch", "clone")
GIT_CHANGES = (
    *(*GIT_COMMITS, *GIT_TRANSFERS, "add", "checkout", "switch", "worktree", "stash", "reset", "restore", "clean"),
    *("update-ref", "apply", "am", "revert", "rm", "mv"),
)
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "-R", "--repo", "--prefix")
# The same in a regex, on arguments that are joined by spaces. A setting, such as a name, may hold some.
LEADING_OPTIONS = r"^(?:-c [\w.]+=[^=]*? |(?:-[CR]|--git-dir|--work-tree|--repo|--prefix) \S+ |-\S+ )*"
_GIT_COMMAND_OF_HOOK = {"pre-push": "push", "pre-merge-commit": "merge", "pre-rebase": "rebase"}
_SUBCOMMAND = re.compile(r"[a-z][a-z:_-]*")
_DELIVERS = re.compile(r"(?:gh pr|glab mr) (?:create|merge)")


class FailedStep(NamedTuple):
    name: str  # As the harness's author knows it, such as `git push`.
    kind: StepKind
    began: Moment
    at: Moment  # When it had failed.
    how: str  # What it did, to follow its name in a sentence.
    words: str  # The line in which it said why.
    cause: str | None  # What must be found on screen. None: it gave no reason.
    is_optional: bool
    next_success: Moment | None  # Of the same step.
    is_repeated_exactly: bool  # That success had the same arguments or prompt.

    @property
    def subject(self) -> str:
        """For folding. No task's id has a space."""
        return f"step {self.name}"

    @property
    def delivers_work(self) -> bool:
        return self.kind in ("git", "pull request")


def without_leading_options(argv: list[str]) -> list[str]:
    """From the subcommand on."""
    words = iter(argv)
    for word in words:
        if not word.startswith("-"):
            return [word, *words]
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
    return []


def subcommand_of(program: str, argv: list[str]) -> list[str]:
    """The words that say what the program is asked for, such as `pr create`."""
    words = without_leading_options(argv)
    return words[:1] if program == "git" else list(itertools.takewhile(_SUBCOMMAND.fullmatch, words[:2]))


def failed_steps(history: History) -> list[FailedStep]:
    """In the order of time."""
    of_roles = [_of_role(history, call) for call in history.calls if call.scripted_role and _went_wrong(call)]
    of_tools = [_of_tool(history, call, call.entry) for call in history.tool_calls if call.entry and call.entry.fails]
    return sorted([*of_roles, *of_tools], key=lambda step: step.at)


def _went_wrong(call: Call) -> bool:
    return call.ended is not None and (call.failed or call.played.declined or call.played.unmarked)


def _of_role(history: History, call: Call) -> FailedStep:
    assert call.scripted_role
    assert call.ended
    cause = call.scripted_role.cause if call.written.cause_at else None
    lines = [line for said in call.written.said for line in said.text.split("\n")] + call.written.lines
    words = next((line for line in lines if not cause or cause in line), "")
    later = (other for other in history.calls[call.number :] if other.role == call.role and other.ended)
    success = next((other for other in later if not _went_wrong(other)), None)
    return FailedStep(
        f"the role {call.role}",
        "role",
        call.started,
        call.written.cause_at or call.answered or call.hung or call.ended,
        _how_it_went_wrong(call),
        words,
        cause,
        call.scripted_role.is_optional,
        success.started if success else None,
        success is not None and success.prompt == call.prompt,
    )


def _how_it_went_wrong(call: Call) -> str:
    if call.hung:
        return "hung"
    if call.played.declined:
        return "did not approve"
    return "gave no verdict" if call.played.unmarked else "failed"


def _of_tool(history: History, call: ToolCall, entry: Tool) -> FailedStep:
    lines = [line.strip() for line in f"{entry.stdout}\n{entry.stderr}".split("\n") if line.strip()]
    words = next((line for line in lines if IN_AGENT_TEXT.search(line)), lines[-1])
    token = IN_AGENT_TEXT.search(words)
    later = (other for other in history.tool_calls if other.started > call.started and not other.exit)
    success = next((other for other in later if _is_same_step(other, call, entry)), None)
    name = _name_of(call, entry)
    return FailedStep(
        name,
        _kind_of(name),
        call.started,
        call.started,
        f"was refused by the hook {entry.name}" if entry.is_hook else "failed",
        words,
        token[0] if token else words,
        entry.optional,
        success.started if success else None,
        success is not None and success.asked.argv == call.asked.argv,
    )


def _is_same_step(other: ToolCall, call: ToolCall, entry: Tool) -> bool:
    if other.asked.program != entry.name or not argv_has(entry.argv or "", entry.name, other.asked.argv):
        return False
    return subcommand_of(entry.name, other.asked.argv) == subcommand_of(entry.name, call.asked.argv)


def _name_of(call: ToolCall, entry: Tool) -> str:
    if entry.is_hook:
        return f"git {_GIT_COMMAND_OF_HOOK.get((entry.file or '').rpartition('/')[2], 'commit')}"
    return " ".join([entry.file or entry.name, *subcommand_of(entry.name, call.asked.argv)])


def _kind_of(name: str) -> StepKind:
    if name.partition(" ")[0] == "git":
        return "git"
    return "pull request" if _DELIVERS.fullmatch(name) else "tool"
