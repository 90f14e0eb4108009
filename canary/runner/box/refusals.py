"""Says that the sandbox refused a write, and how to go on."""

import re
from pathlib import Path

import msgspec

from canary.history import Call
from canary.history.project import ProjectCopy
from canary.runner.box import places
from canary.spec import Case
from canary.text.plain import shorten

MAY_BE_WHY = "It ran in the sandbox, which may have refused it a write."
INTERRUPTED = re.compile(b"Interrupted system call|EINTR")
OF_INTERRUPTION = (
    "a signal broke a system call while the sandbox held it, and the harness failed of that. Run it again."
)

_WITHOUT_IT = "With --no-sandbox, or `sandbox = false` in the profile, it can change any file of yours."
_ELSEWHERE = "Have it write in its working folder, HOME or TMPDIR."
_IF_LEFT_OVER = "If that is left from a real run, remove it."
ACROSS_MOUNTS = re.compile("cross-device|EXDEV", re.I)  # No file can be renamed or linked into another mount.
NOT_ALLOWED = re.compile("read-only file system|permission denied|operation not permitted|EROFS|EACCES|EPERM", re.I)


def of_write(program: str, path: Path, case: Case, project: ProjectCopy | None) -> str:
    return f"the sandbox refused a write: {program} tried to change {path}{_advice(path, case, project)} {_WITHOUT_IT}"


def _advice(path: Path, case: Case, project: ProjectCopy | None) -> str:
    if project and path.is_relative_to(project.source):
        return f", in {project.source}, which is your own folder and not the case's copy. {how_to_stay_in(True)}"
    if not project and path.is_relative_to(Path(case.profile.path).parent.resolve()):
        return f", beside the profile. {how_to_stay_in(False)}"
    if any(path.is_relative_to(folder) for folder in places.temp_folders()):
        return f". Here a case can change in that folder only what it has made itself. {_IF_LEFT_OVER} {_ELSEWHERE}"
    return f", which is outside the case's folders. {_ELSEWHERE}"


def how_to_stay_in(has_project: bool) -> str:
    if has_project:
        return "Start it by a path relative to the project, and have it work in the current folder."
    return 'Put `project = "."` into the profile, so that each case gets a copy, and start it by a relative path.'


def of_access(program: str, path: str) -> str:
    return (
        f"the sandbox did not let {program} connect to {path} or open it for writing, and the case then went wrong. "
        f"Give it a copy of the file, or stand in for the program with a [[tool]]. {_WITHOUT_IT}"
    )


def of_port(port: int) -> str:
    return (
        f"port {port} was in use on this machine, and the case then went wrong. "
        "Free it, or give the harness `{{ port }}` in the profile."
    )


def of_hidden_process(program: str) -> str:
    return f"the sandbox refused a write, since {program} does not let it see where. {_WITHOUT_IT}"


def in_output(systems_words: re.Pattern[str], output: str, case: Case, calls: list[Call]) -> str | None:
    """For a refusal that the watch does not see, the harness's words are all that there is to go by."""
    if not systems_words.search(output):
        return None
    scripted = msgspec.json.encode([case.scenario.file, [call.written.lines for call in calls]]).decode().lower()
    for line in output.splitlines():
        if any(words.lower() not in scripted for words in systems_words.findall(line)):
            return f'the sandbox seems to have refused a write: "{shorten(line.strip())}". {_ELSEWHERE} {_WITHOUT_IT}'
    return None
