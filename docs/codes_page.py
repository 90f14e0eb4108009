"""The whole of docs/codes.md."""

from canary.explain.codes import Code, all_codes
from canary.explain.parts import CodeBlock, Paragraph, Part, broken_harness, choice, description

_OPENING = """\
# Finding codes

<!-- `python docs/tables.py` writes this page from the checks' rules and the TOML files beside them. -->

A report names each finding by its [severity](running.md#severities-and-the-gate) and its code, as in
`[medium: cause-shown-late]`. A code never changes. [The glossary](glossary.md) explains words such as *call*, *hold*
and *marker*.

Each example here is a diff from a wrong harness to a right one. **`canary explain CODE` prints both whole, with the
profile and the command that run them.** The project's tests run each: the wrong one gives the code, and the right one
gives no finding in that scenario. Where no short program can show a code, there is a sketch, and `canary explain`
names a bundled broken harness that does show it.

To live with a finding, record it in a [baseline](your-harness.md#gate-on-new-findings-only), or set `fail_on` above its
severity. No `fail_on` lets an `unknown` pass."""


def as_markdown() -> str:
    codes = all_codes().values()
    of_runplan = [code for code in codes if code.is_for_runplan_alone]
    of_any = [code for code in codes if not code.is_for_runplan_alone and not code.needs]
    with_key = sorted((code for code in codes if code.needs), key=lambda code: code.needs)
    blocks = [
        _OPENING,
        "## Codes that any harness can meet",
        _index(of_any, "Check"),
        "## Codes that need a journal, failure blocks, an API or another feature",
        "A harness meets these only if [its profile](profiles.md) tells of that feature, as by the key that is named.",
        _index(with_key, "Needs"),
        "## Codes of `runplan` alone",
        _index(of_runplan, "Check"),
    ]
    for code in [*of_any, *with_key, *of_runplan]:
        blocks += [f"## {code.rule.code}", *map(_block, [*description(code), *_example(code), *choice(code)])]
    return "\n\n".join(blocks) + "\n"


def _index(codes: list[Code], third_column: str) -> str:
    rows = [f"| Code | Severity | {third_column} | What happened |", "|---|---|---|---|"]
    for code in codes:
        rule, name = code.rule, code.needs or code.check
        cell = f"`{name}`" if name else "Any"
        rows.append(f"| [`{rule.code}`](#{rule.code}) | {rule.severity or 'unknown'} | {cell} | {rule.meaning} |")
    return "\n".join(rows)


def _example(code: Code) -> list[Part]:
    example, sketch = code.entry.example, code.entry.sketch
    if sketch:
        return [Paragraph(sketch.about, "Sketch"), CodeBlock("diff", sketch.diff.rstrip())]
    if example is None:
        return broken_harness(code)
    if example.right_keys:
        keys = f"-{example.keys_of('wrong')}\n+{example.keys_of('right')}"
        return [Paragraph(example.about, "Example"), CodeBlock("diff", keys)]
    return [Paragraph(example.about, "Example"), CodeBlock("diff", example.diff.rstrip())]


def _block(part: Part) -> str:
    if isinstance(part, CodeBlock):
        return f"```{part.language}\n{part.text}\n```"
    return f"**{part.title}.** {part.text}" if part.title else part.text
