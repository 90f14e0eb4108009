"""Writes the parts of docs/scorecard.md that come from `graded/`.

Run it as: PYTHONPATH=tests python -m harnesses.scorecard_page
"""

import re
from collections import Counter
from pathlib import Path

from harnesses.public_harnesses import HARNESSES

from canary.checks import CHECKS

PAGE = Path(__file__).resolve().parents[2] / "docs/scorecard.md"
SEVERITIES = {rule.code: rule.severity for check in CHECKS.values() for rule in check.rules}
LABELS = {"held": "Held", "choice": "Choice", "duplicate": "Duplicate", "false": "False"}


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def table(heads, rows):
    return [row(*heads), "|" + "---|" * len(heads), *(row(*cells) for cells in rows)]


def counts(findings):
    by_label = Counter(finding.label for finding in findings)
    return [len(findings), *(by_label[label] for label in LABELS)]


def summary():
    rows = []
    for harness in HARNESSES.values():
        graded_on = f"{len(harness.graded_on)} scenarios" if harness.graded_on else "The catalogue"
        by_hand = "Yes" if harness.keys_by_hand else "No"
        link = f"[{harness.name}](#{harness.name})"
        rows.append([link, graded_on, by_hand, *counts(harness.finding)])
    rows.append(["All", "", "", *counts([finding for harness in HARNESSES.values() for finding in harness.finding])])
    return table(["Harness", "Graded on", "Keys by hand", "Findings", *LABELS.values()], rows)


def section(harness):
    lines = [f"### {harness.name}", ""]
    lines += [f"This is `{harness.packages[0]}` from {harness.registry}, started as `{harness.command}`."]
    lines += [harness.about.strip(), ""]
    if harness.keys_by_hand:
        lines += ["These keys are added by hand:", "", "```toml", harness.keys_by_hand.strip(), "```", ""]
    if harness.graded_on:
        lines += [f"It is graded on these scenarios: {', '.join(f'`{name}`' for name in harness.graded_on)}.", ""]
    rows = [
        [finding.what, f"`{finding.code}`", SEVERITIES[finding.code], f"`{finding.scenario}`", LABELS[finding.label]]
        for finding in harness.finding
    ]
    return [*lines, *table(["What it does", "Code", "Severity", "Scenario", "Label"], rows), ""]


def sections():
    return [line for harness in HARNESSES.values() for line in section(harness)]


def wanted_text():
    """The page, with what stands between each pair of marks written anew."""
    parts = {"summary": summary, "harnesses": sections}

    def part(match):
        text = "\n".join(parts[match[1]]()).strip()
        return f"<!-- generated: {match[1]} -->\n{text}\n\n<!-- end -->"

    return re.sub(r"<!-- generated: (\w+) -->.*?<!-- end -->", part, PAGE.read_text("utf-8"), flags=re.DOTALL)


if __name__ == "__main__":
    PAGE.write_text(wanted_text(), "utf-8")
