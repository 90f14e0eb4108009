"""The whole of docs/codes.md."""

from typing import get_args

from canary.explain.codes import Code, all_codes, all_entries
from canary.explain.example import Language, Work, common_profile
from canary.explain.parts import Listing, Part, parts_of
from canary.explain.terms import TERMS

_OPENING = """\
# Finding codes

<!-- `python docs/tables.py` writes this page from the checks' rules and from canary/explain/. -->

A report names each finding by its [severity](running.md#severities-and-the-gate) and its code, as in
`[medium: cause-shown-late]`. A code never changes. This page has a section for each: what it means, why it matters, a
wrong and a right harness, and what to do if your harness does it on purpose. `canary explain CODE` prints the same in a
terminal, and `canary explain CHECK` lists the codes of one [check](checks.md)."""

_RUNNING = """\
## Running the examples

Each example is a whole harness, and the project's tests run it: in the scenario that is named, the wrong one gives that
code, and the right one gives no finding at all. The right one mends that one mistake, and other scenarios may well find
others in it. Where no short program can show a code, there is a sketch, and a bundled broken harness that does show it.

To run one, save it beside a [profile](profiles.md) named `example.toml`. That is one of these four, plus any keys
that the example gives. A loop gets the number of calls to make as its first argument. A task runner reads `tasks.txt`,
which has an id and a prompt on each line. `agent.min_seconds = 0` only saves time: it tells the canary not to try the
harness with slower agents. `canary explain CODE` prints the whole profile."""

_KINDS = {"iterations": "A loop", "tasks": "A task runner"}


def as_markdown() -> str:
    codes, entries = all_codes(), all_entries()
    blocks = [_OPENING, _index(list(codes.values())), "## Words used here"]
    blocks += ["\n".join(f"- {term.sentence}" for term in TERMS), _RUNNING, _common_profiles()]
    for name, code in codes.items():
        blocks += [f"## {name}", *map(_block, parts_of(code, entries[name], whole_profile=False))]
    return "\n\n".join(blocks) + "\n"


def _index(codes: list[Code]) -> str:
    rows = ["| Code | Severity | Check | What happened |", "|---|---|---|---|"]
    for code in codes:
        rule, check = code.rule, f"`{code.check}`" if code.check else "Any"
        rows.append(f"| [`{rule.code}`](#{rule.code}) | {rule.severity or 'unknown'} | {check} | {rule.meaning} |")
    return "\n".join(rows)


def _common_profiles() -> str:
    listings = [
        Listing("toml", f"# {_KINDS[work]} in {language}\n{common_profile(work, language)}")
        for work in get_args(Work)
        for language in get_args(Language)
    ]
    return "\n\n".join(map(_block, listings))


def _block(part: Part) -> str:
    if isinstance(part, Listing):
        return f"```{part.language}\n{part.text}\n```"
    return f"**{part.title}.** {part.text}" if part.title else part.text
