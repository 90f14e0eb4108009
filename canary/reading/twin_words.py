"""What the twins teach: the lines that the harness prints when nothing is wrong, and what changes when all fails.

What both twins print says nothing of the outcome. If it names a success, it is a claim that does not hold.
"""

from collections import Counter
from collections.abc import Collection

from canary.history import History, task_truths
from canary.reading.own_lines import OwnLine, OwnLines, Shape
from canary.reading.wording import counts_of_successes, names_a_success, words_of_success
from canary.text.plain import plain


class TwinWords:
    def __init__(self, twin: History, failing_twin: History | None, ids: Collection[str]) -> None:
        self.twin = twin
        lines = OwnLines(twin, ids).all
        calls = twin.work_calls
        self._healthy = _by_shape(lines)
        self._failing = _by_shape(OwnLines(failing_twin, ids).all if failing_twin else [])
        self.counts = Counter(own.shape for own in lines)
        self._words = {_stem(word) for shape in self.counts for word in shape.words}
        # A task's id may be a plain word, such as `work`. In these lines it is the harness's word, and names no task.
        self._plain_uses = {(own.shape, task_id) for own in lines for task_id in own.task_ids}
        # Those that it prints again and again once the calls have begun, and those that it prints once, at the end.
        self.repeated = [own for own in lines if self.counts[own.shape] > 1 and own.at > calls[0].started]
        self.closing = [own for own in lines if self.counts[own.shape] == 1 and own.at > calls[-1].started]
        # A line that is also printed before any call cannot be a verdict on one.
        self.opening = {own.shape for own in lines if own.at < calls[0].started}
        self.after_each_call = self._claims(self.repeated) - self.opening
        self.after_the_run = self._claims(self.closing)
        # A prefix before an agent's lines is no word about the call.
        self.reports_on_calls = any(not own.quotes_an_agent for own in self.repeated)
        self._statuses = {shape: self._status_in(shape) for shape in {own.shape for own in self.repeated}}

    def _claims(self, lines: list[OwnLine]) -> set[Shape]:
        return {own.shape for own in lines if names_a_success(own.text) and not self._is_a_true_count(own)}

    def _is_a_true_count(self, own: OwnLine) -> bool:
        """`3 tasks done` claims no more than its number, unless the failing twin counts just as many."""
        if not counts_of_successes(own.text):
            return False
        pairs = list(zip(self._healthy[own.shape], self._failing.get(own.shape, []), strict=False))
        counts = [(counts_of_successes(healthy.text), counts_of_successes(failing.text)) for healthy, failing in pairs]
        return not counts or any(healthy != failing or not all(healthy) for healthy, failing in counts)

    def _status_in(self, shape: Shape) -> dict[int, tuple[str, str]]:
        """By its place in the line, each number that has one value in the healthy twin, and another in the failing."""
        healthy, failing = _constant_numbers(self._healthy[shape]), _constant_numbers(self._failing.get(shape, []))
        if names_a_success(self._healthy[shape][0].text):
            # `complete, tokens: 0` still says complete. Only a code that is no longer 0 takes that back.
            healthy = {place: value for place, value in healthy.items() if value == "0"}
        return {
            place: (value, failing[place]) for place, value in healthy.items() if failing.get(place, value) != value
        }

    def statuses_in(self, own: OwnLine) -> dict[str, str]:
        """Each of its numbers that says how a call went, with the value that it has after a healthy one."""
        numbers = dict(enumerate(own.numbers))
        statuses = self._statuses.get(own.shape, {})
        return {numbers[place]: healthy for place, (healthy, _) in statuses.items() if place in numbers}

    def fails_by_its_number(self, own: OwnLine) -> bool:
        """As `done [1]` does, where a healthy call gets `done [0]`."""
        statuses = self._statuses.get(own.shape)
        numbers = dict(enumerate(own.numbers)) if statuses else {}
        return any(
            numbers.get(place, healthy) != healthy and (healthy == "0" or numbers[place] == failing)
            for place, (healthy, failing) in (statuses or {}).items()
        )

    def claim_in(self, own: OwnLine) -> Shape | None:
        """The line of success after a healthy call that this one repeats, also with an agent's text in one field."""
        if own.shape in self.counts:
            return own.shape if own.shape in self.after_each_call and not self.fails_by_its_number(own) else None
        if not own.quotes_an_agent or not names_a_success(own.text):
            return None
        for shape in self.after_each_call:
            dropped = Counter(shape.words) - Counter(own.shape.words)
            has_no_more = not Counter(own.shape.words) - Counter(shape.words)
            if has_no_more and dropped.total() <= 1 and not words_of_success(" ".join(dropped)):
                return shape
        return None

    def claims_beside_an_error(self, own: OwnLine) -> bool:
        """It keeps a line of success whole, and only adds an agent's text under a label: `status=done error=...`."""
        words = Counter(own.shape.words)
        claims = (Counter(shape.words) for shape in self.after_each_call)
        return own.quotes_an_agent and any(claim <= words and (words - claim).total() == 1 for claim in claims)

    def has_new_words(self, own: OwnLine) -> bool:
        return any(_stem(word) not in self._words for word in own.shape.words)

    def tasks_named_by(self, own: OwnLine) -> set[str]:
        return {task_id for task_id in own.task_ids if (own.shape, task_id) not in self._plain_uses}


def _by_shape(lines: list[OwnLine]) -> dict[Shape, list[OwnLine]]:
    by_shape: dict[Shape, list[OwnLine]] = {}
    for own in lines:
        by_shape.setdefault(own.shape, []).append(own)
    return by_shape


def _constant_numbers(lines: list[OwnLine]) -> dict[int, str]:
    columns = zip(*(own.numbers for own in lines), strict=False)
    return {place: column[0] for place, column in enumerate(columns) if len(set(column)) == 1}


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
