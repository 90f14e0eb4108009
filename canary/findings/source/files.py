"""Which files are a harness's own source: those of its project, or of the package that is installed for it."""

import contextlib
import functools
import importlib.metadata
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from canary.text.encoding import decode, has_utf8_name

FILES_MAX, FILE_BYTES_MAX, ALL_BYTES_MAX = 20_000, 16 << 20, 128 << 20

_SHELL = (".sh", ".bash", ".zsh")
_SUFFIXES = (*_SHELL, ".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".go", ".rs")
_NOT_THE_HARNESS = re.compile(
    r"(?:__)?(?:tests?|testdata|specs?|e2e|fixtures?|mocks?|docs?|examples?|benches|benchmarks?)(?:__)?"
    r"|node_modules|vendor|target|site-packages|__pycache__|\..*",
    re.IGNORECASE,
)
_NOT_ITS_CODE = re.compile(r"^tests?[_.-]|^conftest\.|[_.-](?:tests?|spec)\.\w+$|\.d\.[cm]?ts$", re.IGNORECASE)
_RUN_BY_NAME, _RUN_BY_FOLDER = (".py", ".js", ".mjs", ".cjs"), ("__init__", "__main__", "index")
_INSTALLED = {"node_modules", "site-packages"}
_NAME = re.compile(r"[\w.-]+(?:/\*)?")
_BUILT = {"dist", "build", "out"}
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*\n(?:pub )?mod \w+ \{.*", re.MULTILINE | re.DOTALL)
# Python's docstrings, and comments that start a line. A comment after code is left, since a string may look like one.
_DOCSTRING = r'(?:\A|(?<=:\n)|(?<=\n\n))[ \t]*r?"""(?s:.*?)"""'
_HASH_COMMENTS = r"^[ \t]*#.*"
_SLASH_COMMENTS = r"^[ \t]*//.*|^[ \t]*/\*(?s:.*?)\*/"
_IMPORTED_PACKAGE = re.compile(r"""\b(?:from |import[ (]|require\()["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]""")
_SNIFFED_BYTES = 256


class _SourceMap(msgspec.Struct, rename="camel"):
    sources: list[str] = []
    sources_content: list[str | None] = []


@dataclass(frozen=True)
class SourceFile:
    path: Path
    root: Path  # The project, package or folder in which it was found.
    was_run: bool = False  # It stood on a command line of the harness's.
    is_imported: bool = False  # It is of a package that a script of the harness's imports.

    @functools.cached_property
    def text(self) -> str:
        try:
            return decode(self.path.read_bytes(), "replace").replace("\r\n", "\n")
        except (OSError, ValueError):
            return ""

    @functools.cached_property
    def code(self) -> str:
        """Its text without comments and Rust's inline tests. Each line keeps its number."""
        if self.path.suffix == ".py":
            comments = f"{_HASH_COMMENTS}|{_DOCSTRING}"
        else:
            comments = _HASH_COMMENTS if self.path.suffix in (*_SHELL, "") else _SLASH_COMMENTS
        text = _RUST_TESTS.sub("", self.text) if self.path.suffix == ".rs" else self.text
        return re.sub(comments, lambda comment: "\n" * comment[0].count("\n"), text, flags=re.MULTILINE)

    @property
    def is_shell(self) -> bool:
        return self.path.suffix in _SHELL or bool(re.match(r"#!.*\b(?:ba|z|da)?sh\b", self.text))

    @property
    def is_built(self) -> bool:
        return not _BUILT.isdisjoint(self.path.relative_to(self.root).parts[:-1])


def sources_of(programs: list[Path], project: Path | None) -> list[SourceFile]:
    """`programs` are the files that the harness's processes ran. An installed harness is no part of the project."""
    scripts = [path for path in programs if _is_source(path)]
    roots = [package for path in programs for package in _packages_of(path)]
    own_scripts = [path for path in scripts if not _packages_of(path)]
    imported = [package for path in own_scripts for package in _imported_by(path) if package not in roots]
    if own_scripts or not roots:
        roots += [project] if project else []
        roots += [_top_of(path) for path in own_scripts if not (project and path.is_relative_to(project))]
        roots += imported
    files = {path: SourceFile(path, path.parent) for path in own_scripts}
    room = ALL_BYTES_MAX
    for root in dict.fromkeys(roots):
        for path in _files_in(root):
            room -= path.stat().st_size
            if room < 0 or len(files) >= FILES_MAX:
                break
            files[path] = SourceFile(path, root)
    return [SourceFile(path, file.root, path in scripts, file.root in imported) for path, file in files.items()]


def in_use(files: list[SourceFile]) -> list[SourceFile]:
    """A script in the user's folders that did not run, and that no other names, is an old copy or another tool."""
    own = [file for file in files if _INSTALLED.isdisjoint(file.path.parts)]
    names = {file.path: _names_in(file.text) for file in own}
    files_naming = Counter(name for in_one in names.values() for name in in_one)

    def is_in_use(file: SourceFile) -> bool:
        if file.was_run or file.path not in names or not (file.is_shell or file.path.suffix in _RUN_BY_NAME):
            return True
        name = file.path.name if file.is_shell else file.path.stem
        names_itself = name in names[file.path]
        is_named_by_another = files_naming[name] > (1 if names_itself else 0)
        return is_named_by_another or name in _RUN_BY_FOLDER or f"{file.path.parent.name}/*" in files_naming

    return list(filter(is_in_use, files))


def _names_in(text: str) -> set[str]:
    """Its words, the names of files with and without their suffix, and globs such as `lib/*`."""
    names = set(_NAME.findall(text.replace('"', "")))
    return names.union(*(name.split(".") for name in names))


def in_a_source_map(path: Path, files: list[SourceFile]) -> str | None:
    """The text of a file that a package leaves out, from the map of one that was built from it."""
    for built in (file for file in files if file.is_built):
        source_map = built.path.with_name(f"{built.path.name}.map")
        with contextlib.suppress(OSError, ValueError):
            table = msgspec.json.decode(source_map.read_bytes(), type=_SourceMap)
            for name, text in zip(table.sources, table.sources_content, strict=False):
                if os.path.normpath(source_map.parent / name) == str(path):
                    return text
    return None


def module_of(interpreter: Path, name: str) -> Path | None:
    """The installed file that `python -m NAME` runs."""
    for library in _libraries_beside(interpreter):
        base = library.joinpath(*name.split("."))
        for path in (base / "__main__.py", base.with_suffix(".py")):
            if os.path.isfile(path):
                return path
    return None


def _libraries_beside(program: Path) -> list[Path]:
    return sorted(program.parent.parent.glob("lib/python*/site-packages"))


def _packages_of(program: Path) -> list[Path]:
    """Those that npm or pip has installed for it. One that is installed as editable is in the project."""
    for folder in program.parents:
        if "node_modules" in folder.parts and (folder / "package.json").is_file() and folder.name not in _BUILT:
            return [folder]
        if folder.name == "site-packages":
            return [folder / program.relative_to(folder).parts[0]]
    libraries = _libraries_beside(program) if _is_source(program) else []
    for package in importlib.metadata.distributions(path=list(map(str, libraries))):
        for entry in package.entry_points.select(group="console_scripts", name=program.name):
            top = Path(str(package.locate_file(entry.module.partition(".")[0])))
            return [path for path in (top, top.with_suffix(".py")) if path.exists()]
    return []


def _imported_by(script: Path) -> Iterator[Path]:
    """A script may be a few lines around a harness that is a library."""
    for name in _IMPORTED_PACKAGE.findall(SourceFile(script, script.parent).code):
        folders = (folder / "node_modules" / name for folder in script.parents)
        if package := next((folder for folder in folders if os.path.isdir(folder)), None):
            yield package.resolve()


def _top_of(script: Path) -> Path:
    """Its checkout or, with none, its folder. A folder that all kinds of programs share is nobody's."""
    shared = {Path.home(), Path("/"), Path("/tmp").resolve()}
    if script.parent in shared or (script.parent.name == "bin" and not (script.parent.parent / ".git").exists()):
        return script
    tops = (folder for folder in script.parents[:3] if (folder / ".git").exists() or (folder / "package.json").exists())
    return next((folder for folder in tops if folder not in shared), script.parent)


def _files_in(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for count, (folder, folders, names) in enumerate(os.walk(root)):
        is_left_out = "pyvenv.cfg" in names or count > FILES_MAX
        folders[:] = [] if is_left_out else sorted(name for name in folders if not _NOT_THE_HARNESS.fullmatch(name))
        paths = (Path(folder, name) for name in sorted(names) if not _NOT_ITS_CODE.search(name))
        yield from (path for path in paths if not path.is_symlink() and _is_source(path))


def _is_source(path: Path) -> bool:
    """By its suffix or, with none, by its first line."""
    try:
        if path.suffix not in (*_SUFFIXES, "") or not path.is_file() or path.stat().st_size > FILE_BYTES_MAX:
            return False
        if not has_utf8_name(path):
            return False
        if path.suffix:
            return True
        with path.open("rb") as file:
            return file.read(_SNIFFED_BYTES).startswith(b"#!")
    except OSError:
        return False
