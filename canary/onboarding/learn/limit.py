"""Finds how to tell the harness the most calls that it may make: it must make 2 when told 2, and 3 when told 3."""

import os
import re
from collections.abc import Callable, Iterator

from canary.onboarding.clues import Clues
from canary.onboarding.draft import VALUE, Draft, Limit, escaped, literal
from canary.onboarding.learn.side_calls import SideCallFinder
from canary.onboarding.trials import TASK_IDS, Attempt, Trial, Trials, healthy
from canary.spec.profile import Edit

_CANDIDATES_MAX = 12
_SIDE_CALLS_MAX = 2  # That are not known yet, and so count as calls for tasks.
_HELP_S = 10.0

_COUNTED = r"iter|loop|round|cycle|runs?(?![a-z])|calls|steps|passes|count|times(?![a-z])|attempts|tries(?![a-z])"
_NAMES_A_LIMIT = re.compile(rf"{_COUNTED}|(?:max|limit)(?![\w-])|^-*[nNi]$", re.IGNORECASE)
_NAMES_A_BOUND = re.compile(r"max|limit|budget|total|num|(?<![a-z])per(?![a-z])|(?-i:[a-z]Per[A-Z])", re.IGNORECASE)
_NAMES_SOMETHING_ELSE = re.compile(
    r"retr|parallel|delay|sleep|fail|error|review|hour|cost|token|timeout|stall|byte|char|line|size|buffer|sec|_ms",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"(?<![\w./:-])\d{1,6}(?![\w./:-])|(?<=^-[ni])\d{1,6}$|(?<=\.\.)\d{1,6}(?=\})")
_FLAG = re.compile(r"(?<![\w-])(--[a-z][\w-]+|-[ni](?![\w-]))")
_VARIABLE = re.compile(r"""(?:\$\{(?=\w+:?[-=])|environ\W+(?:get\W+)?|getenv\W+|\benv\W+|\bENV\W+)([A-Z][A-Z_]*)\b""")
_READS_A_BARE_ARGUMENT = re.compile(r"\$\{?[1-3]\b|argv|ARGV|\[(?:max\w*|iterations|count|n)\]", re.IGNORECASE)
_SETTING = re.compile(
    r"""(?P<before>\b(?P<name>[A-Za-z_][\w-]*)["']?(?:: *int)? *(?:[:?]?=|:) *["']?)(?P<number>\d{1,6})\b(?!\.)"""
)
_COUNTING_LOOP = re.compile(r"(?P<before>seq (?:1 )?|\{1\.\.|range\(|-l[et] |\b[in] ?<=? ?)(?P<number>\d{1,6})\b(?!\.)")


def learn(trials: Trials, draft: Draft, clues: Clues, side_calls: SideCallFinder) -> Draft:
    """What the command and the harness's files suggest is tried first, since to ask for its help costs a run."""
    found = _try(trials, draft, _in_the_command(draft), side_calls)
    if found is None:
        described = f"{clues.code}\n{_help(trials, draft)}"
        others = [
            *_added_to_the_command(draft, described),
            *_variables(described, _is_limit),
            *_in_files(clues, _is_limit),
            *_counting_loops(clues),
            *_variables(described, _may_be_limit),
            *_in_files(clues, _may_be_limit),
        ]
        found = _try(trials, draft, others[:_CANDIDATES_MAX], side_calls)
    return found or draft


def _try(trials: Trials, draft: Draft, limits: list[Limit], side_calls: SideCallFinder) -> Draft | None:
    def told(limit: Limit, calls: int) -> Attempt:
        return Attempt(draft.limited_to(limit, calls), healthy(len(TASK_IDS)), calls + _SIDE_CALLS_MAX)

    def made(calls: int, trial: Trial) -> bool:
        return trial.exited and calls in (len(trial.calls), len(side_calls.work_calls(trial)))

    with trials.in_turn([told(limit, calls) for limit in limits for calls in (2, 3)]) as tried:
        for limit in limits:
            two, three = next(tried), next(tried)
            if made(2, two) and made(3, three) and len(three.calls) > len(two.calls):
                return _with_side_calls(draft.but(limit=limit), three, side_calls)
    return None


def _with_side_calls(draft: Draft, three: Trial, side_calls: SideCallFinder) -> Draft:
    """A call that counts against the limit is no side call, though its prompt be unlike the others."""
    if len(three.calls) == 3:
        return draft.with_keys(role=[]).but(work_prompts=tuple(three.prompts))
    return side_calls.added_to(draft, three)


def _in_the_command(draft: Draft) -> list[Limit]:
    """Each number in it, also a bare one and one inside a shell line. Those after a telling name come first."""
    command, found = draft.keys.command, []
    for index, word in enumerate(command):
        if os.path.isfile(word):
            continue
        for number in _NUMBER.finditer(word):
            changed = word[: number.start()] + VALUE + word[number.end() :]
            before = " ".join([*command[:index], word[: number.start()]]).split()[-1:]
            name = "".join(before).rstrip("=")
            is_named = name.startswith("-") or word[: number.start()].endswith("=")
            described = f"the {number[0]} after {name}" if is_named else f"the {number[0]} in its command"
            found.append((not _is_limit(name), Limit(described, [*command[:index], changed, *command[index + 1 :]])))
    return [limit for _, limit in sorted(found, key=lambda pair: pair[0])][:_CANDIDATES_MAX]


def _help(trials: Trials, draft: Draft) -> str:
    asking = draft.with_keys(command=[*draft.keys.command, "--help"], max_gap_s=_HELP_S)
    [trial] = trials.run([Attempt(asking, healthy(1), calls_max=1)])
    return trial.output


def _added_to_the_command(draft: Draft, described: str) -> Iterator[Limit]:
    command = draft.keys.command
    # This goes first, since a script that takes a bare number may also pass over any flag before it.
    if _READS_A_BARE_ARGUMENT.search(described):
        yield Limit("a bare number after its command", [*command, VALUE])
    flags = {flag for flag in _FLAG.findall(described) if _is_limit(flag) and flag not in command}
    for flag in sorted(flags, key=lambda flag: ("iter" not in flag, not flag.startswith("--"), flag)):
        yield Limit(f"its flag {flag}", [*command, flag, VALUE])


def _variables(described: str, fits: Callable[[str], bool]) -> Iterator[Limit]:
    for name in dict.fromkeys(_VARIABLE.findall(described)):
        if fits(name):
            yield Limit(f"the variable {name}", variable=name)


def _in_files(clues: Clues, fits: Callable[[str], bool]) -> Iterator[Limit]:
    """A named number in its settings or its script."""
    for name, text in _own_files(clues).items():
        yield from _edits(name, text, (match for match in _SETTING.finditer(text) if fits(match["name"])))


def _counting_loops(clues: Clues) -> Iterator[Limit]:
    for name, text in _own_files(clues).items():
        yield from _edits(name, text, _COUNTING_LOOP.finditer(text))


def _own_files(clues: Clues) -> dict[str, str]:
    return {name: clues.files[name] for name in (*clues.settings, *filter(clues.is_code, clues.named))}


def _edits(name: str, text: str, numbers: Iterator[re.Match[str]]) -> Iterator[Limit]:
    """Only a case's copy of the file is changed."""
    for match in numbers:
        # A counter starts at 0 or 1, and is no limit.
        if int(match["number"]) > 1:
            is_alone = len(re.findall(any_number := _pattern(match, r"\d+"), text)) == 1
            find = any_number if is_alone else _pattern(match, rf"{match['number']}\b")
            line = text.count("\n", 0, match.start()) + 1
            edit = Edit(name, find, literal(match["before"]) + VALUE)
            yield Limit(f"the {match['number']} on line {line} of {name}", edit=edit)


def _pattern(match: re.Match[str], number: str) -> str:
    boundary = r"\b" if re.match(r"\w", match["before"]) else ""
    return f"{boundary}{escaped(match['before'])}{number}"


def _is_limit(name: str) -> bool:
    return bool(_NAMES_A_LIMIT.search(name)) and not _NAMES_SOMETHING_ELSE.search(name)


def _may_be_limit(name: str) -> bool:
    """As `maxLegs` and `jobs_per_shift` are: what it counts has a name that we do not know."""
    return bool(_NAMES_A_BOUND.search(name)) and not _is_limit(name) and not _NAMES_SOMETHING_ELSE.search(name)
