"""A wrong and a right harness for one code, as its entry gives them, and the profiles that start them."""

from typing import Literal

from msgspec import Struct

Side = Literal["wrong", "right"]
Work = Literal["iterations", "tasks"]
Language = Literal["bash", "python"]

FILE_NAMES: dict[Language, str] = {"bash": "harness.sh", "python": "harness.py"}
SCENARIO_FILE = "story.toml"

_PROGRAMS: dict[Language, str] = {"bash": '"bash"', "python": '"{{ python }}", "-u"'}
_TASK_LIST = r'files."tasks.txt" = "{% for task in tasks %}{{ task.id }} {{ task.prompt }}\n{% endfor %}"'


def side_of(diff: str, side: Side) -> str:
    """Each line of `diff` starts with `-` if only the wrong side has it, `+` if only the right, and else a space."""
    other_side = "+" if side == "wrong" else "-"
    return "\n".join(line[1:] for line in diff.splitlines() if not line.startswith(other_side))


class Example(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Two whole programs. In `scenario` the wrong one gives the code, and the right one gives no finding at all."""

    about: str
    diff: str
    scenario: str = SCENARIO_FILE
    scenario_text: str = ""  # Where no bundled scenario shows the code.
    work: Work = "iterations"
    language: Language = "bash"
    keys: str = ""  # What the profile needs beyond the keys that start the harness.
    right_keys: str = ""  # In place of `keys`, where the mistake is the profile's.

    def keys_of(self, side: Side) -> str:
        return (self.right_keys if side == "right" and self.right_keys else self.keys).strip()

    def profile(self, side: Side) -> str:
        """Its keys are dotted, so that more can follow in any order."""
        command = f'{_PROGRAMS[self.language]}, "{{{{ profile_dir }}}}/{FILE_NAMES[self.language]}"'
        lines = ["version = 2", 'name = "example"', f'work = "{self.work}"']
        if self.work == "iterations":
            lines.append(f'command = [{command}, "{{{{ calls }}}}"]')
        else:
            lines += [f"command = [{command}]", _TASK_LIST]
        # These harnesses do not mind agents that end at once, so the canary need not try slower ones.
        return "\n".join([*lines, "agent.min_seconds = 0", self.keys_of(side)]).strip()


class Sketch(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Two fragments of Python, where no short program shows the code."""

    about: str
    diff: str
