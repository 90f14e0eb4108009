"""Says where a regex that had to be stopped was written."""

import contextlib
from collections.abc import Iterator

from canary.errors import InputError
from canary.spec.profile import Profile
from canary.spec.profile_loader import patterns_of
from canary.spec.scenario import Scenario
from canary.spec.table_rules import regexes_of
from canary.text.user_regex import RegexTooSlow


@contextlib.contextmanager
def naming_slow_regexes(*files: Profile | Scenario) -> Iterator[None]:
    try:
        yield
    except RegexTooSlow as error:
        places = [f"{file.path}: {key}" for file in files for key, source in _regexes(file) if source == error.source]
        # A regex with a token in it is not applied as it was written.
        places = places or [file.path for file in files]
        raise InputError(f"{' or '.join(dict.fromkeys(places))}: {error}") from None


def _regexes(written: Profile | Scenario) -> list[tuple[str, str | None]]:
    if isinstance(written, Profile):
        return [(".".join(map(str, keys)), source) for keys, source in patterns_of(written.file)]
    file = written.file
    found = [(f"task {task.id}: match", task.match) for task in file.task]
    found += [(".".join(map(str, keys)), source) for keys, source in regexes_of(file.role, file.tool)]
    found += [(f"act {number}: screen", act.screen) for number, act in enumerate(file.act, 1)]
    for number, assertion in enumerate(file.assertions, 1):
        found += [(f"assert {number}: {key}", source) for key, source in assertion.regexes.items()]
    return found
