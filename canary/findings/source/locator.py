"""From a clue to its place: where a crash was raised, a step is run, a line is printed or the agent starts."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from canary.findings.place import Clue, Frame, Location, Place, PlaceKind
from canary.findings.source.agent_start import starting_line
from canary.findings.source.files import SourceFile, in_a_source_map, in_use, sources_of
from canary.findings.source.hits import Hit, around
from canary.findings.source.printed_line import printing_line
from canary.findings.source.step_line import running_line
from canary.text.masking import Masker

_IN_A_PACKAGE = re.compile(r".*/(?:site-packages|dist-packages|node_modules|vendor|pkg/mod|registry/src)/(.*)")


class Locator:
    """For one harness. It reads each file once, when a finding first needs it."""

    def __init__(
        self,
        programs: list[Path],
        project: Path | None,
        agent_argv: list[str],
        agent_frames: list[Frame],
        masker: Masker,
    ) -> None:
        self._files = sources_of(programs, project)
        self._project = project
        self._agent_argv = agent_argv
        self._agent_frames = agent_frames
        # A file may name a secret on one line, and use it on another.
        self._masker_for = functools.cache(masker.having_read)
        self.place_for = functools.cache(self._place_for)

    def _place_for(self, clue: Clue) -> Place | None:
        if clue.frames is not None:
            return self._innermost(clue.frames, "raises")
        if clue.step and (hit := running_line(clue.step, self._files_in_use)):
            return self._place_of(hit, "runs-step")
        if hit := printing_line(clue, self._files_in_use):
            return self._place_of(hit, "prints")
        return self._agent_start if clue.is_about_the_call else None

    @property
    def own_code(self) -> list[str]:
        return [file.code for file in self._files_in_use]

    @functools.cached_property
    def _files_in_use(self) -> list[SourceFile]:
        return in_use(self._files)

    @functools.cached_property
    def _agent_start(self) -> Place | None:
        if place := self._innermost(self._agent_frames, "starts-agent"):
            return place
        if not self._agent_argv:
            return None
        hit = starting_line(self._agent_argv[0], self._agent_argv[1:], self._files_in_use)
        return self._place_of(hit, "starts-agent") if hit else None

    def _innermost(self, frames: Sequence[Frame], kind: PlaceKind) -> Place | None:
        """Of those in the harness's own files. A package that its script imports counts only where none is."""
        own = [file for file in self._files if not file.is_imported]
        places = (self._at_frame(frame, files, kind) for files in (own, self._files) for frame in frames)
        return next(filter(None, places), None)

    def _at_frame(self, frame: Frame, files: list[SourceFile], kind: PlaceKind) -> Place | None:
        path, text = _file_of(Path(frame.path), files)
        lines = text.split("\n")
        if not text or not 0 < frame.line <= len(lines):
            return None
        return self._place(path, text, frame.line, around(lines[frame.line - 1], frame.column), kind)

    def _place_of(self, hit: Hit, kind: PlaceKind) -> Place:
        return self._place(hit.file.path, hit.file.text, hit.line, hit.around, kind)

    def _place(self, path: Path, text: str, line: int, source: str, kind: PlaceKind) -> Place:
        project = self._project
        name = path.relative_to(project) if project and path.is_relative_to(project) else path
        return Place(Location(str(name), line), str(path), self._masker_for(text).blank(source.strip()), kind)


def _file_of(path: Path, files: list[SourceFile]) -> tuple[Path, str]:
    """A frame names the file itself, a case's copy of it, or its path where the program was built."""
    is_there = path.is_absolute() and os.path.exists(path)
    if is_there:
        real = path.resolve()
        same = [file for file in files if file.path == real]
    else:
        same = [file for file in files if _is_same_file(path, file)]
    if not same:
        in_its_package = [] if is_there else [file for file in files if path.is_relative_to(file.root)]
        return path, in_a_source_map(path, in_its_package) or ""
    # Of `main.py` and `lib/main.py`, a long path means the second, and a bare name the first.
    pick = max if path.is_absolute() else min
    depth = pick(len(file.path.parts) for file in same)
    best, *others = (file for file in same if len(file.path.parts) == depth)
    return best.path, "" if others else best.text


def _is_same_file(path: Path, file: SourceFile) -> bool:
    if path.name != file.path.name:
        return False
    if in_a_package := _IN_A_PACKAGE.fullmatch(f"/{path}"):
        same_package = _IN_A_PACKAGE.fullmatch(str(file.path))
        return same_package is not None and same_package[1] == in_a_package[1]
    inside = file.path.relative_to(file.root).parts or (file.path.name,)
    if path.is_absolute():
        return path.parts[-len(inside) :] == inside
    return file.path.parts[-len(path.parts) :] == path.parts
