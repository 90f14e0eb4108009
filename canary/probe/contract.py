"""What an agent that debugs is told: the method in `guide.md`, the instrumentation contract, and snippets for it."""

from pathlib import Path
from typing import Literal

from canary.probe.ingest import BATCH_MAX, BODY_BYTES_MAX, DATA_BYTES_MAX, MESSAGE_CHARS_MAX

Stage = Literal["setup", "hypothesize", "instrument", "reproduce", "analyze", "resolve"]

URL_VARIABLE, EXECUTION_VARIABLE = "LOG_PROBE_URL", "LOG_PROBE_EXECUTION_ID"

EVENT = {
    "executionId": "Required. One that execution_create or execution_run has made.",
    "message": f"Required. Cut past {MESSAGE_CHARS_MAX} characters. Keep it fixed, and put values in data.",
    "data": f"Any JSON. Past {DATA_BYTES_MAX} bytes, its start is kept as a string.",
    "level": "debug, info (the default), warn or error.",
    "hypothesisId": "The hypothesis that this event tests.",
    "ts": "When it happened, in milliseconds since 1970. Default: when it arrives.",
    "source": "Where in the code, such as loop.sh:12. execution_compare lines events up by it.",
}
RULES = [
    f"POST one event, or a list of up to {BATCH_MAX}, as JSON of up to {BODY_BYTES_MAX >> 20} MiB.",
    "A list is stored whole or not at all.",
    f"execution_run sets {URL_VARIABLE} and {EXECUTION_VARIABLE}, also for a harness in an offline case.",
    "A call must never raise, print or wait long. probe_server_status shows the last one that was refused.",
    "Send no secret. Mark each call with `log-probe`, and remove them all when the cause is known.",
]

_SNIPPETS = Path(__file__).with_name("snippets")
_LANGUAGES = ("python", "javascript", "shell")


def guide(stage: Stage | None = None) -> str:
    whole = Path(__file__).with_name("guide.md").read_text("utf-8").strip()
    return next(part for part in whole.split("\n\n") if f". {stage}\n" in part) if stage else whole


def snippets(url: str, execution: str | None, language: str | None) -> dict[str, str]:
    chosen = {name: (_SNIPPETS / f"{name}.txt").read_text("utf-8") for name in _LANGUAGES if language in (None, name)}
    return {name: text.replace("<url>", url).replace("<execution>", execution or "") for name, text in chosen.items()}
