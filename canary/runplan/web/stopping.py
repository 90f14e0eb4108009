"""How `runplan stop` ends a run whose runplan process is alive: it asks, as the page does, and signals no pid."""

import time
from urllib.parse import quote

from canary.runplan.core.context import command_for
from canary.runplan.core.errors import NextAction, RunplanError
from canary.runplan.host import control_file
from canary.runplan.host.journal import has_writer
from canary.runplan.host.runs import RunFolder
from canary.runplan.web import upstream
from canary.runplan.web.http import ApiError

_END_WAIT_S = 30.0  # Its agents get 2 s, but git may have to finish a step.
_LOOK_S = 0.05


def stop_live_run(folder: RunFolder) -> None:
    """Returns once runplan has gone, so that a resume can follow at once."""
    see = NextAction("See how it stands.", command_for(str(folder.path.parent), "status", folder.id))
    deadline = time.monotonic() + _END_WAIT_S
    is_asked = False
    while has_writer(folder.journal):
        if time.monotonic() > deadline:
            why = "it is still stopping" if is_asked else "it does not answer, and may be suspended"
            raise RunplanError(f"run {folder.id} has not ended in {_END_WAIT_S:g} s: {why}", see)
        is_asked = is_asked or _ask(folder, see)
        time.sleep(_LOOK_S)


def _ask(folder: RunFolder, see: NextAction) -> bool:
    """Whether runplan took the request. One that is just starting or ending does not."""
    if (control := control_file.read(folder)) is None:
        return False
    try:
        target = f"/runs/{quote(folder.id)}/stop?from=command"
        answer = upstream.relay(control, "POST", target, {}, b"", as_caller=False, ask=see)
    except ApiError:
        return False
    return answer.status == 202
