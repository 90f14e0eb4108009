"""The words of a harness's command that reach its agent. One that resumes without being given them must keep all."""

import itertools
from collections.abc import Iterator

from canary.findings.tried import Subject
from canary.history import Call, History
from canary.history.passed_on import is_a_phrase, reaches, value_in
from canary.variations.variation import INTERRUPTED, Variation, name_of


def variations(survey: History) -> Iterator[Variation]:
    """It takes a phrase to show that it has resumed, and one more word that it can forget."""
    passed_on = _passed_on(survey.profile.command, survey.work_calls[0]) if survey.work_calls else []
    if passed_on[1:] and any(is_a_phrase(words[-1]) for words in passed_on):
        title = "After an interrupt, the command runs without the words that it had passed on to its agent"
        left_out = [word for words in passed_on for word in words]
        name, subjects = name_of("resume without arguments"), [Subject("leftover", "its saved arguments")]
        yield Variation(name, title, subjects, ["flags-kept"], earlier_run=INTERRUPTED, leaves_out=left_out)


def _passed_on(command: list[str], call: Call) -> list[list[str]]:
    """Each after the flag whose value it may be."""
    found = []
    for before, word in itertools.pairwise(command):
        if "{" not in word and value_in(word) and reaches(word, call):
            is_its_flag = before.startswith("-") and value_in(before) is None and not word.startswith("-")
            found.append([before, word] if is_its_flag else [word])
    # A word is left out wherever it stands.
    return [words for words in found if all(command.count(word) == 1 for word in words)]
