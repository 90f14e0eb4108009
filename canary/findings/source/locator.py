"""From a finding's clue to its place: where the crash was raised, the line is printed, or else the agent is started."""

import functools
from pathlib import Path

from canary.findings.place import Clue, Frame, Location, Place, PlaceKind
from canary.findings.source.agent_start import starting_line
from canary.findings.source.files import SourceFile, sources_of
from canary.findings.source.hits import Hit
from canary.findings.source.printed_line import printing_line


class Locator:
    """For one harness. It reads each file once, when a finding first needs it."""

    def __init__(self, programs: list[Path], project: Path | None, agent_argv: list[str]) -> None:
        self._files = sources_of(programs, project)
        self._project = project
        self._agent_argv = agent_argv
        self.place_for = functools.cache(self._place_for)

    def _place_for(self, clue: Clue) -> Place | None:
        if clue.frames:
            return next(filter(None, map(self._raised_at, clue.frames)), None)
        if hit := printing_line(clue, self._files):
            return self._place_of(hit, "prints")
        return self._agent_start

    @functools.cached_property
    def _agent_start(self) -> Place | None:
        if not self._agent_argv:
            return None
        hit = starting_line(self._agent_argv[0], self._agent_argv[1:], self._files)
        return self._place_of(hit, "starts-agent") if hit else None

    def _raised_at(self, frame: Frame) -> Place | None:
        """The frame names the file itself, or a case's copy of it, or its path where the program was built."""
        path = Path(frame.path)
        if path.is_absolute() and path.exists():
            files = [file for file in self._files if file.path == path.resolve()]
        else:
            files = [file for file in self._files if _is_same_file(path, file)]
            longest = max((len(file.path.parts) for file in files), default=0)
            files = [file for file in files if len(file.path.parts) == longest]
        lines = files[0].text.split("\n") if len(files) == 1 else []
        if not 0 < frame.line <= len(lines):
            return None
        return self._place(files[0], frame.line, lines[frame.line - 1], "raises")

    def _place_of(self, hit: Hit, kind: PlaceKind) -> Place:
        return self._place(hit.file, hit.line, hit.around, kind)

    def _place(self, file: SourceFile, line: int, source: str, kind: PlaceKind) -> Place:
        is_in_project = self._project is not None and file.path.is_relative_to(self._project)
        name = file.path.relative_to(self._project) if self._project and is_in_project else file.path
        return Place(Location(str(name), line), str(file.path), source.strip(), kind)


def _is_same_file(path: Path, file: SourceFile) -> bool:
    if path.name != file.path.name:
        return False
    inside = file.path.relative_to(file.root).parts or (file.path.name,)
    if path.is_absolute():
        return path.parts[-len(inside) :] == inside
    return file.path.parts[-len(path.parts) :] == path.parts
