"""What each field of a plan's records is for, by its name and by whether a prompt has quoted it."""

import re
from typing import Any

from canary.onboarding.plans.plan import ENTRY_CHARS_MIN
from canary.reading.plans import FLAGS_OF_DONE, STATE_FIELDS, USUAL_STATES_OF_DONE, is_state_of_done

Record = dict[str, Any]

_ID = re.compile(r"(?:task|story)?id|key|slug|number", re.IGNORECASE)
_NAME = re.compile(r"name|title", re.IGNORECASE)
_PROMPT = re.compile(r"prompt|desc(?:ription)?|task|text|goal|instructions?|summary|body|do|what", re.IGNORECASE)
_DEPS = re.compile(r"deps|depends(?:on)?|dependencies|needs|after|requires|blockedby", re.IGNORECASE)
_VERIFY = re.compile(r"(?:verify|checks?|tests?|gates?|validate)(?:cmd|commands?)?", re.IGNORECASE)
_RANK = re.compile(r"priority|order|rank|index|step", re.IGNORECASE)
_DONE_FLAG = re.compile(rf"(?:is)?(?:{'|'.join(FLAGS_OF_DONE)}|passing)", re.IGNORECASE)
_STATE = re.compile("|".join(STATE_FIELDS), re.IGNORECASE)
_OPEN_STATES = ("pending", "todo", "open", "queued", "ready", "new")

_INDEX = "{{ loop.index }}"
_DEPS_AS_NUMBERS = (
    '[{% for dep in task.deps %}{{ (tasks | map(attribute="id") | list).index(dep) + 1 }}'
    '{{ ", " if not loop.last }}{% endfor %}]'
)


class Fields:
    def __init__(self, records: list[Record], asked: str) -> None:
        """With no records, the plan is a list of plain texts."""
        self._records = records
        self._values = {key: value for record in reversed(records) for key, value in record.items()}
        self._asked = asked
        self._state = self._named(_DONE_FLAG, bool) or self._named(_STATE, str)
        self._deps = self._named(_DEPS, list)
        self.verify = self._named(_VERIFY, str | list)
        self._id = self._named(_ID, str | int) or (self._named(_PROMPT, str) and self._named(_NAME, str))

    def model(self, with_verify: bool) -> tuple[Record | str, list[str]]:
        """A record that has `CANARYSLOT0X` and so on for what varies, and the template for each such slot."""
        if not self._records:
            return "CANARYSLOT0X", ["{{ task.prompt | tojson }}"]
        likeliest_open = max(reversed(self._records), key=self._signs_of_being_open)
        extra = {key: self._values[key] for key in (self._deps, self.verify) if key}
        record = {**likeliest_open, **extra}
        slots: list[str] = []
        for key, value in record.items():
            if template := self._template_for(key, value, with_verify):
                record[key] = f"CANARYSLOT{len(slots)}X"
                slots.append(template)
        # The state comes last, so that the stub finds it after its own task's prompt.
        if self._state:
            state = record.pop(self._state, self._values[self._state])
            record[self._state] = self._open_state(state)
        return record, slots

    def changes_when_done(self, said: str) -> list[tuple[str, str | bool]]:
        """The field and its new value. Those that the plan, the code or a prompt has come first."""
        if self._state is None:
            return []
        if isinstance(self._values[self._state], bool):
            return [(self._state, True)]
        in_plan = [str(record[self._state]) for record in self._records if self._is_done(record)]
        in_words = re.findall(rf"""["'`: ]({"|".join(USUAL_STATES_OF_DONE)})["'`]""", said, re.IGNORECASE)
        return [(self._state, word) for word in dict.fromkeys([*in_plan, *in_words, "done", "completed"])][:3]

    def _template_for(self, key: str, value: object, with_verify: bool) -> str | None:
        has_number_ids = isinstance(self._values.get(self._id or ""), int)
        if key == self._id:
            return _INDEX if has_number_ids else "{{ task.id | tojson }}"
        if key == self._deps:
            return _DEPS_AS_NUMBERS if has_number_ids else "{{ task.deps | tojson }}"
        if key == self.verify:
            commands = "task.verify" if with_verify else '["true"]'
            joined = commands if isinstance(value, list) else f'{commands} | join(" && ")'
            return f"{{{{ {joined} | tojson }}}}"
        if _RANK.fullmatch(key) and isinstance(value, int):
            return _INDEX
        if isinstance(value, str) and key != self._state and self._says_what_to_do(key, value):
            return "{{ task.prompt | tojson }}"
        return None

    def _says_what_to_do(self, key: str, value: str) -> bool:
        if _PROMPT.fullmatch(key) or _NAME.fullmatch(key):
            return True
        is_sentence = len(value) >= ENTRY_CHARS_MIN and " " in value
        has_a_likelier_field = self._named(_PROMPT, str) or self._named(_NAME, str)
        return is_sentence and (value in self._asked or not has_a_likelier_field)

    def _signs_of_being_open(self, record: Record) -> tuple[bool, ...]:
        """From the strongest to the weakest. A harness may have its own words for both states."""
        texts = (value for value in record.values() if isinstance(value, str) and " " in value)
        is_quoted = any(text in self._asked for text in texts)
        return not self._is_done(record), str(record.get(self._state or "")).lower() in _OPEN_STATES, is_quoted

    def _is_done(self, record: Record) -> bool:
        state = record.get(self._state or "")
        return state is True or is_state_of_done(state)

    def _open_state(self, state: object) -> object:
        if isinstance(state, bool):
            return False
        return "pending" if is_state_of_done(state) else state

    def _named(self, names: re.Pattern[str], kind: Any) -> str | None:
        """`depends_on`, `depends-on` and `dependsOn` are one name."""
        fitting = (key for key, value in self._values.items() if isinstance(value, kind))
        return next((key for key in fitting if names.fullmatch(re.sub("[_-]", "", key))), None)
