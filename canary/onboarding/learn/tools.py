"""Stands in for the programs by which a harness reaches the outside, and keeps the entries of those that it calls."""

import re
import shutil

from canary.onboarding.clues import Clues
from canary.onboarding.draft import Draft, escaped
from canary.onboarding.trials import Trial
from canary.spec.scenario import Tool

_OUTWARD = ("gh", "glab", "notify-send", "terminal-notifier", "osascript", "afplay", "sendmail")
_USES_A_REMOTE = re.compile(r"""\bgit\b["', (\[]+(?:push|pull|fetch)\b""")
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*(?: [a-z][a-z-]*)?(?= |$)")


def on_trust(draft: Draft, clues: Clues) -> Draft:
    """One that is not installed, and that its code does not name, stays away: to find it might turn a feature on."""
    names = [name for name in _OUTWARD if shutil.which(name) or re.search(rf"(?<![\w-]){name}(?![\w-])", clues.code)]
    return draft.with_keys(tool=[Tool(name) for name in names], remote=bool(_USES_A_REMOTE.search(clues.code)))


def only_those_called(draft: Draft, trials: list[Trial]) -> Draft:
    """An entry for each subcommand that was seen, and then one for any other call."""
    calls = [call for trial in trials if trial.called_a_stub for call in trial.history.tool_calls]
    tools = []
    for name in dict.fromkeys(call.asked.program for call in calls):
        if name in ("gh", "glab"):
            matches = (_SUBCOMMAND.match(" ".join(call.asked.argv)) for call in calls if call.asked.program == name)
            subcommands = dict.fromkeys(match[0] for match in matches if match)
            tools += [Tool(name, f"^{escaped(words)}") for words in subcommands]
        tools.append(Tool(name))
    return draft.with_keys(tool=tools)
