"""What the healthy twin teaches: the lines that the harness prints when nothing is wrong."""

from collections import Counter
from collections.abc import Collection

from canary.history import History, task_truths
from canary.reading.own_lines import OwnLine, OwnLines, Shape
from canary.reading.wording import reads_as_success
from canary.text.plain import plain


class HealthyWords:
    def __init__(self, twin: History, ids: Collection[str]) -> None:
        self.twin = twin
        lines = OwnLines(twin, ids).all
        calls = twin.work_calls
        self.counts = Counter(own.shape for own in lines)
        self._words = {_stem(word) for shape in self.counts for word in shape.words}
        # A task's id may be a plain word, such as `work`. In these lines it is the harness's word, and names no task.
        self._plain_uses = {(own.shape, task_id) for own in lines for task_id in own.task_ids}
        # Those that it prints again and again once the calls have begun, and those that it prints once, at the end.
        self.repeated = [own for own in lines if self.counts[own.shape] > 1 and own.at > calls[0].started]
        self.closing = [own for own in lines if self.counts[own.shape] == 1 and own.at > calls[-1].started]
        # A line that is also printed before any call cannot be a verdict on one.
        self.after_each_call = _successes(self.repeated) - {own.shape for own in lines if own.at < calls[0].started}
        self.after_the_run = _successes(self.closing)
        # A prefix before an agent's lines is no word about the call.
        self.reports_on_calls = any(not own.quotes_an_agent for own in self.repeated)

    def has_new_words(self, own: OwnLine) -> bool:
        return any(_stem(word) not in self._words for word in own.shape.words)

    def tasks_named_by(self, own: OwnLine) -> set[str]:
        return {task_id for task_id in own.task_ids if (own.shape, task_id) not in self._plain_uses}


def _successes(lines: list[OwnLine]) -> set[Shape]:
    return {own.shape for own in lines if reads_as_success(own.text)}


def _stem(word: str) -> str:
    """`1 task` and `3 tasks` differ only in their count."""
    return word.removesuffix("s")


def went_well(history: History) -> bool:
    """Whether a healthy run did all its tasks and exited 0."""
    return history.ended_without_error and all(truth.state == "done" for truth in task_truths(history).values())


def shows_agents_text(history: History) -> bool:
    assert history.seen.last_snapshot
    screen = history.seen.last_snapshot.flat.text
    first_lines = (
        plain(call.written.said[0].text.partition("\n")[0]) for call in history.work_calls if call.written.said
    )
    return any(line in screen for line in first_lines)
