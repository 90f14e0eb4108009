"""Gives each violation of a case its place in the harness's source."""

import os
import threading
from pathlib import Path

from msgspec.structs import replace

from canary.execution.bundles.harness_version import program_file
from canary.execution.one_case.outcome import CaseOutcome
from canary.findings.place import Clue, Place
from canary.findings.result import Violation
from canary.findings.source.files import module_of
from canary.findings.source.locator import Locator
from canary.history import History
from canary.history.history import MODULE, Origins
from canary.history.project import ProjectCopy
from canary.runner.workspace.private_values import masker_for
from canary.spec import Profile
from canary.text.masking import Masker
from canary.text.plain import shorten

_SOURCE_CHARS_MAX = 200


class Places:
    """For one harness, as one twin has shown it to run."""

    def __init__(self, profile: Profile, twin: History | None, project: ProjectCopy | None) -> None:
        folder = Path(project.source).resolve() if project else None
        origins = (twin and twin.seen.origins) or Origins()
        programs = [_found(name, folder) for name in origins.programs]
        files = [path.resolve() for path in (*programs, program_file(profile)) if path and os.path.isfile(path)]
        call = twin.work_calls[0] if twin and twin.work_calls else None
        argv = [call.agent, *call.argv] if call else []
        masker = masker_for(profile, project)
        self._locator = Locator(list(dict.fromkeys(files)), folder, argv, origins.agent_started_at, masker)
        self._lock = threading.Lock()

    @property
    def own_code(self) -> list[str]:
        with self._lock:
            return self._locator.own_code

    def added_to(self, outcome: CaseOutcome) -> CaseOutcome:
        assert outcome.result
        clues, masker = dict(outcome.clues), Masker().knowing(outcome.secrets)

        def placed(violation: Violation) -> Violation:
            """What could not be judged is no defect of the harness, so it has no place."""
            clue = clues.get(violation.defect) if violation.severity else None
            return replace(violation, place=self._place_for(clue, masker)) if clue else violation

        checks = [checked.with_violations(list(map(placed, checked.violations))) for checked in outcome.result.checks]
        return replace(outcome, result=replace(outcome.result, checks=checks), clues=[], secrets=[])

    def _place_for(self, clue: Clue, masker: Masker) -> Place | None:
        with self._lock:
            place = self._locator.place_for(clue)
            return place and replace(place, source=shorten(masker.blank(place.source), _SOURCE_CHARS_MAX))


def _found(name: str, project: Path | None) -> Path | None:
    """A relative name is that of a case's copy of the project."""
    interpreter, _, module = name.partition(MODULE)
    if module:
        return module_of(Path(interpreter), module)
    if Path(name).is_absolute():
        return Path(name)
    return project / name if project else None
