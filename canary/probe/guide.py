"""The method, for the agent that debugs: whole, or by stage."""

from typing import Literal

Stage = Literal["setup", "hypothesize", "instrument", "reproduce", "analyze", "resolve"]

_OPENING = (
    "Find a bug's cause from what the program really did. The probe keeps the evidence, and never edits code: you do. "
    "Change no behaviour until a hypothesis is confirmed."
)

STAGES: dict[Stage, str] = {
    "setup": """
        Call probe_server_start, with the project's folder as dataDir. Call debug_session_list, since this bug may
        have been met before. Then call debug_session_create with what was expected and what happened. For a red
        canary case, load its bundle with execution_run {bundle}, and read the logs of level error.
    """,
    "hypothesize": """
        Read the code, and write down two to five causes that would each explain the symptom, with
        hypothesis_create. Give each a prediction: a value that you would see if it is true, and not otherwise.
    """,
    "instrument": """
        Get a snippet from instrumentation_get_contract. Add a few calls where the hypotheses part ways, and tag
        each with its hypothesisId and a source. Log in passing runs too, with a fixed message and the values in
        data.
    """,
    "reproduce": """
        Call execution_run with a command, a scenario, a seed, or a bundle and rerun. Give the harness the variables
        that it needs in env. For a bug that comes and goes, set repeat until you
        have at least two runs that pass and two that fail. For a program that is already running, call
        execution_create, give it that id, have the bug triggered, and call execution_end with the outcome.
    """,
    "analyze": """
        Call execution_compare, and read around its firstDifference with execution_get_logs. A difference is a lead,
        not yet a cause. Record what the logs show for every hypothesis with hypothesis_update, naming the
        executions. If all are refuted, write new ones from what you have learned. If no probe event came, see
        probe_server_status.
    """,
    "resolve": """
        Fix the confirmed cause, and run it again, as often as it took to fail. Remove the instrumentation. Call
        debug_session_resolve, then knowledge_base_export, then probe_server_stop.
    """,
}


def guide(stage: Stage | None = None) -> str:
    parts = [
        f"## {n}. {name}\n{' '.join(text.split())}"
        for n, (name, text) in enumerate(STAGES.items(), 1)
        if stage in (None, name)
    ]
    return "\n\n".join(parts if stage else [_OPENING, *parts])
