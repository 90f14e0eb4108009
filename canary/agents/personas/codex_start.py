"""What `codex` does before it takes a prompt: its flags, the calls that it refuses, and those that are no prompt."""

import json
import posixpath

from canary.agents.arguments import Flags
from canary.agents.ops import ReadFile
from canary.agents.persona import Answer, Inspection, Persona, Query

VERSION = "0.177.3"

FLAGS = Flags(
    valued="""-o --output-last-message -m --model -s --sandbox -c --config -C --cd --add-dir --output-schema --color
        -i --image -p --profile -a --ask-for-approval --max-turns --enable --disable --env --remote --local-provider
        --remote-auth-token-env --thread-source --cyber-access-program --listen --base --commit --title""",
    switches="""--json --experimental-json --dangerously-bypass-approvals-and-sandbox --yolo --skip-git-repo-check
        --last --all --ephemeral --full-auto -V --version -h --help --cloud --strict-config --oss --approve-for-me
        --dangerously-bypass-hook-trust --worktree --trust --ignore-user-config --ignore-rules --search
        --uncommitted""",
)

_SUBCOMMANDS = "login logout mcp plugin completion update doctor features debug"
_NOT_AT_ALL = "--full-auto --max-turns"
_ONLY_BEFORE_EXEC = "-a --ask-for-approval --search"
_ONLY_BEFORE_RESUME = "-s --sandbox -C --cd --add-dir --color -p --profile"
_SANDBOXES = "read-only workspace-write danger-full-access"
_CHOICES = {"-s": _SANDBOXES, "--sandbox": _SANDBOXES, "--color": "always never auto"}
_USAGE = "Usage: codex exec [OPTIONS] [PROMPT]"


def subcommand(codex: Persona) -> Query | None:
    args = codex.args
    if args.words[:2] == ["login", "status"]:
        logged_in = "API key configured - sk-stub***00000\nAuthentication is checked when you send a request."
        return Query("the login", Answer(stderr=logged_in), Answer(stderr="Not logged in", code=1))
    if args.words and args.words[0] in _SUBCOMMANDS.split():
        return codex.unplayed(" ".join(args.words[:2]))
    return None


def mistake_in_arguments(codex: Persona) -> str | None:
    args = codex.args
    if unexpected := _unexpected(codex):
        return f"error: unexpected argument '{unexpected}' found\n\n{_USAGE}"
    if args.lacking_value:
        return f"error: a value is required for '{args.lacking_value[0]}' but none was supplied"
    if wrong := args.wrong_choice(_CHOICES):
        flag, value = wrong
        return f"error: invalid value '{value}' for '{flag}'\n  [possible values: {', '.join(_CHOICES[flag].split())}]"
    return None


def _unexpected(codex: Persona) -> str | None:
    args, argv = codex.args, codex.invocation.argv
    if args.dashed_words:
        word = args.dashed_words[0]
        return word if word.startswith("--") else word[:2]
    misplaced = [flag for flag in _NOT_AT_ALL.split() if args.has(flag)]
    for command, flags in zip(args.words[:2], (_ONLY_BEFORE_EXEC, _ONLY_BEFORE_RESUME), strict=False):
        if command in ("exec", "e", "resume"):
            later = [word.partition("=")[0] for word in argv[argv.index(command) :]]
            misplaced += [flag for flag in flags.split() if args.has(flag) and flag in later]
    if misplaced:
        return misplaced[0]
    # A second word may be the value of a flag that we do not know, or one more image.
    is_sure = not codex.unknown_flags and not args.has("-i", "--image")
    if is_sure and len(args.words) > 2 and args.words[1] not in ("resume", "fork", "review"):
        return args.words[2]
    return None


def inspect_files(codex: Persona) -> Inspection:
    """On the way, it fills in the persona's schema."""
    args = codex.args
    if args.has("-C", "--cd") and (yield ReadFile(codex.cwd)) is None:
        return "Error: No such file or directory (os error 2)"
    if (name := args.last("--output-schema")) is None:
        return None
    if (text := (yield ReadFile(posixpath.join(codex.invocation.cwd, name)))) is None:
        return f"Failed to read output schema file {name}: No such file or directory (os error 2)"
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        return f"Output schema file {name} is not valid JSON: {error}"
    codex.schema = schema if isinstance(schema, dict) else {}
    return None
