"""The other programs that a harness runs: those for which the profile stands in, and its verify commands."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from canary.history import History
from canary.history.steps import FORGES, LEADING_OPTIONS, subcommand_of
from canary.spec.scenario import Tool
from canary.variations.step import ProgramStep

# Nothing that the user gets hangs on these.
_NOTIFIERS = ("notify-send", "terminal-notifier", "osascript", "afplay", "sendmail", "say", "curl", "wget")
_DECIDES = ("create", "merge", "checks", "ready")  # Of a pull request. All else that a forge is asked only informs.
_DELIVERS = ("create", "merge")
_BUILD_TOOLS = ("make", "just", "npm", "pnpm", "yarn", "bun", "cargo", "go", "uv", "poetry", "mvn", "gradle", "dotnet")
_CHECKERS = (
    "pytest",
    "unittest",
    "tox",
    "nox",
    "ruff",
    "mypy",
    "eslint",
    "tsc",
    "jest",
    "vitest",
    "shellcheck",
    "bats",
)
_CHECKS = "tests?|checks?|lint|verify|validate|build|vet|typecheck|ci|gate"
_CHECK = re.compile(rf"(?<![a-z])(?:{_CHECKS})(?![a-z])", re.IGNORECASE)
_CHECK_SCRIPT = re.compile(rf"(?:run[_-]?)?(?:{_CHECKS})(?:[_-]?all)?(?:\.\w+)?", re.IGNORECASE)
_ONLY_TIDIES = frozenset(("format", "fmt", "--fix", "--write", "--version"))
_SHELLS = ("sh", "bash", "dash", "zsh")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl")
_CHECK_FAILS = "FAILED test_lexer: expected 3 tokens, got 2 {{ cause }}\n"


class _Check(NamedTuple):
    """A verify command."""

    program: str  # Its name on PATH, or its path in the workspace.
    words: tuple[str, ...] = ()  # Those that tell it from the program's other calls.
    is_in_workspace: bool = False
    can_be_replaced: bool = True

    @property
    def name(self) -> str:
        return " ".join([self.program, *self.words])


def steps_in(survey: History) -> Iterator[ProgramStep]:
    yield from _stood_in_for(survey)
    for check in _checks_in(survey):
        if check.can_be_replaced:
            yield _step_of(check)


def not_varied(survey: History) -> list[str]:
    unseen = [] if survey.given.skips_time else ["its verify commands, which only the clock lets us see"]
    return unseen + [f"`{check.name}`" for check in _checks_in(survey) if not check.can_be_replaced]


def _stood_in_for(survey: History) -> Iterator[ProgramStep]:
    names = {tool.name for tool in survey.profile.tool} - {"git"}
    asked = [call.asked for call in survey.tool_calls if call.asked.program in names and not call.exit]
    for program, words in dict.fromkeys((one.program, _words_of(one.program, one.argv)) for one in asked):
        verb = words[1] if words[1:] and words[0] in ("pr", "mr") else None
        if program in FORGES:
            error, is_optional = "HTTP 502: Bad Gateway {{ cause }}\n", verb not in _DECIDES
        else:
            error, is_optional = f"{program}: it could not be done: {{{{ cause }}}}\n", program in _NOTIFIERS
        failure = Tool(program, _regex_for(words), stderr=error, exit=1, optional=is_optional)
        # One that could not be opened is not there. Many a harness asks, in case it was there already.
        absent = Tool(program, f"{LEADING_OPTIONS}[pm]r (?:view|edit)", exit=1)
        after = [absent] if verb == "create" else []
        yield ProgramStep(" ".join([program, *words]), failure, [], after, delivers_work=verb in _DELIVERS)


def _words_of(program: str, argv: list[str]) -> tuple[str, ...]:
    """Those of other programs may be a message, which is another in each run."""
    return tuple(subcommand_of(program, argv)) if program in (*FORGES, *_BUILD_TOOLS) else ()


def _regex_for(words: tuple[str, ...]) -> str | None:
    return LEADING_OPTIONS + " ".join(map(re.escape, words)) + "(?: |$)" if words else None


def _step_of(check: _Check) -> ProgramStep:
    name = check.program.rpartition("/")[2]
    if check.is_in_workspace:
        return ProgramStep(check.name, Tool(name, stdout=_CHECK_FAILS, exit=1, file=check.program), [Tool(name)])
    # A script may be named by any path.
    is_script = check.words and _CHECK_SCRIPT.fullmatch(check.words[0]) and _INTERPRETER.fullmatch(name)
    regex = rf"^(?:\S*/)?{re.escape(check.words[0])}(?: |$)" if is_script else _regex_for(check.words)
    return ProgramStep(check.name, Tool(name, regex, stdout=_CHECK_FAILS, exit=1), [Tool(name, real=True)])


def _checks_in(survey: History) -> list[_Check]:
    """Without those that the profile stands in for, and without a script of the harness's that has started again."""
    known = {tool.name for tool in survey.profile.tool} | {word.rpartition("/")[2] for word in survey.given.argv[:2]}
    checks = filter(None, map(_check_of, survey.seen.programs))
    return [check for check in dict.fromkeys(checks) if check.words or check.program.rpartition("/")[2] not in known]


def _check_of(argv: list[str]) -> _Check | None:
    """The system gives a script's command line with its interpreter in front."""
    if not argv or not _ONLY_TIDIES.isdisjoint(argv):
        return None
    program, rest = argv[0].rpartition("/")[2], argv[1:]
    if program in _SHELLS:
        script = list(itertools.dropwhile(lambda word: re.fullmatch(r"-[eux]+", word), rest))
        return _script_of(argv[0], script[0], script[1:]) if script else None
    if not _INTERPRETER.fullmatch(program) or not rest:
        return _installed(argv[0], rest)
    if rest[0] == "-m" and rest[1:] and rest[1] in _CHECKERS:
        return _Check(program, ("-m", rest[1]), can_be_replaced="/" not in argv[0])
    return _script_of(argv[0], rest[0], rest[1:])


def _script_of(interpreter: str, script: str, argv: list[str]) -> _Check | None:
    if script.startswith("/") or "node_modules/" in script or "/bin/" in script:
        return _installed(script, argv)
    path, program = script.removeprefix("./"), interpreter.rpartition("/")[2]
    if ".." in path or not _CHECK_SCRIPT.fullmatch(name := path.rpartition("/")[2]):
        return None
    # A stand-in is a shell script. For a script in another language, it takes the place of the interpreter.
    if program in _SHELLS:
        return _Check(path, is_in_workspace=True)
    return _Check(program, (name,), can_be_replaced="/" not in interpreter)


def _installed(path: str, argv: list[str]) -> _Check | None:
    program = path.rpartition("/")[2]
    # A path in the workspace, as to a virtual environment, does not go by PATH.
    is_on_path = not path.startswith(".") and "node_modules/" not in path
    if program in _CHECKERS:
        return _Check(program, can_be_replaced=is_on_path)
    words = subcommand_of(program, argv)
    is_a_check = any(_CHECK.search(word) or word in _CHECKERS for word in words) or (program == "make" and not words)
    return _Check(program, tuple(words), can_be_replaced=is_on_path) if program in _BUILD_TOOLS and is_a_check else None
