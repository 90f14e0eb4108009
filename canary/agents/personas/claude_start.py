"""What `claude` does before it takes a prompt: its flags, the calls that it refuses, and those that are no prompt."""

import json
import posixpath
import re

from canary.agents import shaped_reply
from canary.agents.arguments import Arguments, Flags
from canary.agents.ops import ReadFile, ServerCommand
from canary.agents.persona import Answer, Inspection, Persona, Query, servers_in
from canary.history.records import parse

VERSION = "2.1.358"

FLAGS = Flags(
    valued="""--output-format --input-format --max-turns --max-budget-usd --permission-mode --session-id --json-schema
        --system-prompt --system-prompt-file --append-system-prompt --append-system-prompt-file --model --effort
        --fallback-model --permission-prompt-tool --permission-prompts --settings --setting-sources --agent --agents
        -n --name --debug-file --autocompact --environment --plugin-dir --plugin-url --system-prompt-snapshot
        --remote-control-session-name-prefix --max-thinking-tokens --thinking --thinking-display --task-budget
        --resume-session-at --resume-drops-turn""",
    optional="-r --resume -d --debug -w --worktree --cloud --from-pr --prompt-suggestions --remote-control --teleport",
    lists="""--allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --add-dir --mcp-config --betas
        --file""",
    switches="""-p --print --verbose --include-partial-messages --strict-mcp-config --dangerously-skip-permissions
        -c --continue --fork-session --no-session-persistence --bare -v --version -h --help --json --text
        --allow-dangerously-skip-permissions --allow-account-switch --ax-screen-reader --brief --chrome --no-chrome
        --disable-slash-commands --exclude-dynamic-system-prompt-sections --forward-subagent-text --ide --restricted
        --include-hook-events --replay-user-messages --safe-mode --await-initialize --session-mirror
        --managed-settings-in-initialize""",
)

_SUBCOMMANDS = "agents auth auto-mode doctor install mcp plugin plugins setup-token update upgrade"
_CHOICES = {
    "--output-format": "text json stream-json",
    "--input-format": "text stream-json",
    "--permission-mode": "acceptEdits auto bypassPermissions manual dontAsk plan default",
    "--permission-prompts": "host none",
}
_NAMES_OF_VALUES = {"--output-format": "format", "--input-format": "format", "--permission-mode": "mode"}
_NAMES_OF_VALUES |= {"--max-turns": "turns", "--max-budget-usd": "amount", "--model": "model"}
_FILES = {
    "--settings": "Settings",
    "--system-prompt-file": "System prompt",
    "--append-system-prompt-file": "Append system prompt",
}
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_NUMBER = re.compile(r"\s*\+?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*", re.IGNORECASE)


def subcommand(claude: Persona) -> Query | None:
    args = claude.args
    if args.has("-p", "--print") or not args.words or args.words[0] not in _SUBCOMMANDS.split():
        return None
    if args.words[:2] == ["auth", "status"]:
        return _auth_status(as_text=args.has("--text"))
    return claude.unplayed(" ".join(args.words[:2]))


def _auth_status(as_text: bool) -> Query:
    """The user's own machine is logged in, so a case is too, unless a role says otherwise."""
    logged_in = {"loggedIn": True, "authMethod": "api_key", "apiProvider": "firstParty"}
    logged_out = {"loggedIn": False, "authMethod": "none", "apiProvider": "firstParty"}
    if as_text:
        yes, no = "API key: ANTHROPIC_API_KEY", "Not logged in. Run claude auth login to authenticate."
    else:
        yes = json.dumps({**logged_in, "apiKeySource": "ANTHROPIC_API_KEY"}, indent=2)
        no = json.dumps(logged_out, indent=2)
    return Query("the login", Answer(yes), Answer(no, code=1))


def inspect(claude: Persona, servers: dict[str, ServerCommand]) -> Inspection:
    """On the way, it fills in `servers` and the persona's schema."""
    complaints = [
        _mistake_in_a_flag(claude.args),
        _mistake_between_flags(claude.args),
        _take_schema(claude),
        (yield from _find_files(claude)),
        (yield from _take_servers(claude, servers)),
    ]
    return next(filter(None, complaints), None)


def _mistake_in_a_flag(args: Arguments) -> str | None:
    if args.dashed_words:
        return f"error: unknown option '{args.dashed_words[0]}'"
    if args.lacking_value:
        return f"error: option {_option(args.lacking_value[0])} argument missing"
    if wrong := args.wrong_choice(_CHOICES):
        flag, value = wrong
        allowed = ", ".join(choice for choice in _CHOICES[flag].split() if choice != "default")
        return f"error: option {_option(flag)} argument '{value}' is invalid. Allowed choices are {allowed}."
    for flag in ("--max-turns", "--max-budget-usd"):
        if (number := args.last(flag)) is not None and not _NUMBER.fullmatch(number):
            return f"error: option {_option(flag)} argument '{number}' is invalid. must be a number"
    if (session := args.last("--session-id")) and not _UUID.fullmatch(session):
        return "Error: Invalid session ID. Must be a valid UUID."
    if args.has("--resume", "-r") and not args.last("--resume", "-r"):
        return "Error: --resume requires a valid session ID or session title when used with --print."
    return None


def _option(flag: str) -> str:
    return f"'{flag} <{_NAMES_OF_VALUES.get(flag, 'value')}>'"


def _mistake_between_flags(args: Arguments) -> str | None:
    streams = args.last("--output-format") == "stream-json"
    if streams and not args.has("--verbose"):
        return "Error: When using --print, --output-format=stream-json requires --verbose"
    if args.last("--input-format") == "stream-json" and not streams:
        return "Error: --input-format=stream-json requires output-format=stream-json."
    if args.has("--include-partial-messages") and not streams:
        return "Error: --include-partial-messages requires --print and --output-format=stream-json."
    return None


def _take_schema(claude: Persona) -> str | None:
    if (text := claude.args.last("--json-schema")) is None:
        return None
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        return f"Error: --json-schema is not valid JSON: {error}"
    if mistake := shaped_reply.mistake_in(schema):
        return f"Error: --json-schema is not a valid JSON Schema: {mistake}"
    claude.schema = schema
    return None


def _find_files(claude: Persona) -> Inspection:
    for flag, what in _FILES.items():
        name = claude.args.last(flag)
        if not name or (flag == "--settings" and name.lstrip().startswith("{")):
            continue
        if (yield ReadFile(path := posixpath.join(claude.cwd, name))) is None:
            return f"Error: {what} file not found: {path}"
    return None


def _take_servers(claude: Persona, servers: dict[str, ServerCommand]) -> Inspection:
    """Each value is JSON, or else the name of a file."""
    for given in claude.args.flags.get("--mcp-config", []):
        if not isinstance(config := parse(given), dict):
            if (text := (yield ReadFile(path := posixpath.join(claude.cwd, given)))) is None:
                return f"Error: Invalid MCP configuration:\nMCP config file not found: {path}"
            if not isinstance(config := parse(text.removeprefix("\ufeff")), dict):
                return "Error: Invalid MCP configuration:\nMCP config is not a valid JSON"
        servers |= servers_in(config.get("mcpServers"))
    return None
