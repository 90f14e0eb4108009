"""What a harness asks of an agent's reply: a value that fits its schema, and text that it shows on the way."""

import json
from collections.abc import Iterator
from typing import Any

from canary.agents.shaped_reply import Meaning, value_for
from canary.findings.tried import Subject
from canary.history import History
from canary.reading.own_lines import shown_lines
from canary.reading.wording import IN_AND_OUT
from canary.spec import Step, Task
from canary.variations.variation import SAY, Variation, name_of

_PROVES = ["finishes"]
_SCHEMA = Subject("schema", "of the work")


def variations(survey: History) -> Iterator[Variation]:
    calls = survey.work_calls
    if calls and calls[0].asked.schema:
        yield from _of_schema(survey.profile.agent.output or _usual_value(calls[0].asked.schema))
    if calls and calls[0].asked.schema and calls[0].persona == "claude":  # The others end with their first result.
        steps = [SAY, Step(result="success"), Step(result="success", text="A background task ended", output=False)]
        title, subjects = "A second result, with no structured output, follows the first", [_SCHEMA]
        yield Variation(name_of("output before second result"), title, subjects, _PROVES, task=Task("", steps=steps))
    if calls and calls[0].written.said and calls[0].asked.in_frames:
        steps = [Step(say="Reading the lexer {{ note }}"), Step(hold=True), Step(result="success", text="It is mended")]
        title = "An agent says something, and works on"
        yield Variation(name_of("agent at work"), title, [], ["progress-live"], task=Task("", steps=steps))
    if calls and calls[0].asked.in_frames and any(IN_AND_OUT.search(line.text) for line in shown_lines(survey)):
        # In the pause, a dashboard paints what it has counted so far.
        steps = [Step(say="One"), Step(say="Two"), Step(write="lexer.txt", text="Mended\n"), SAY, Step(sleep=0.5)]
        title = "Several frames repeat the usage of one message, and the agent works on"
        yield Variation(name_of("usage in mid call"), title, [], _PROVES, task=Task("", steps=steps))


def _usual_value(schema: dict[str, Any]) -> Any:
    return value_for(schema, Meaning("Worked on the lexer", is_all_done=False))


def _of_schema(usual: Any) -> Iterator[Variation]:
    def variation(name: str, title: str, steps: list[Step]) -> Variation:
        return Variation(name_of("output", name), title, [_SCHEMA], _PROVES, task=Task("", steps=steps), may_stop=True)

    yield variation(
        "absent", "A successful result has no structured output", [SAY, Step(result="success", output=False)]
    )
    if isinstance(usual, dict) and usual:
        if any(isinstance(value, list) for value in usual.values()):
            as_text = {key: json.dumps(["one"]) if isinstance(value, list) else value for key, value in usual.items()}
            title = "Each list in the structured output comes as its JSON in a text"
            yield variation("has text for lists", title, [SAY, Step(result="success", output=as_text)])
        other = {key: _of_another_type(value) for key, value in usual.items()}
        title = "Each field of the structured output has another type"
        yield variation("of other types", title, [SAY, Step(result="success", output=other)])


def _of_another_type(value: Any) -> Any:
    return [value] if isinstance(value, str) else json.dumps(value)
