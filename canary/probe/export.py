"""A session as Markdown, for whoever meets the bug next."""

import re

from canary.probe.replies import Table
from canary.text.plain import inert


def _text(value: object) -> str:
    """As one paragraph in which nothing is markup."""
    paragraph = inert(" ".join(str(value).split()))
    return re.sub(r"[\\`*_\[\]<>|#&~]|^[-+=]|(?<=^\d)\.", r"\\\g<0>", paragraph)


def file_name(session: Table) -> str:
    return f"{'-'.join(re.findall('[a-z0-9]+', session['title'].lower()))[:60] or 'session'}-{session['id']}.md"


def markdown(session: Table, hypotheses: list[Table], executions: list[Table]) -> str:
    blocks = [
        f"# {_text(session['title'])}",
        f"Session `{session['id']}`, begun {session['createdAt']}, is {session['status']}.",
    ]
    for heading, key in (("Symptom", "description"), ("Root cause", "rootCause"), ("Fix", "fix")):
        if session[key]:
            blocks += [f"## {heading}", _text(session[key])]
    if hypotheses:
        blocks.append("## Hypotheses")
    for hypothesis in hypotheses:
        blocks.append(f"### {hypothesis['status'].capitalize()}: {_text(hypothesis['statement'])}")
        if hypothesis["prediction"]:
            blocks.append(f"Prediction: {_text(hypothesis['prediction'])}")
        for entry in hypothesis["evidence"]:
            cited = "".join(f" `{execution}`" for execution in entry["executionIds"])
            blocks.append(f"- {entry['status']}: {_text(entry['text'])}{cited}")
    if executions:
        rows = ["| Id | Label | What ran | Outcome | Note |", "|---|---|---|---|---|"]
        for execution in executions:
            cells = [_text(execution[key] or "") for key in ("label", "what", "status", "note")]
            rows.append(f"| `{execution['id']}` | {' | '.join(cells)} |")
        blocks += ["## Executions", "\n".join(rows)]
    return "\n\n".join(blocks) + "\n"
