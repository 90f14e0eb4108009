"""A worker on another machine: it must run the same code, and its bundles reach the controller inside its reports."""

import base64
import functools
import hashlib
import io
import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

from msgspec.structs import replace

import canary
from canary.bundled import bundled
from canary.errors import InputError
from canary.execution.bundles.writer import put_in_place, without_bundle
from canary.execution.jobs import Reply
from canary.findings.result import Result
from canary.runner.workspace.scratch import GuardedScratch, guarded_scratch

_CONTROLLER_OUT, _CODE = "canary_out", "canary_code"


@functools.cache
def code_digest() -> str:
    root = Path(canary.__file__).parent
    files = sorted(path for path in root.rglob("*.py") if "_bundled" not in path.relative_to(root).parts)
    files += sorted((bundled() / "scenarios").rglob("*.toml"))  # Seeds draw their faults from these.
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def configure_worker(node: Any, out: Path) -> None:
    """On the controller, for each worker."""
    spec = node.gateway.spec
    if not spec.popen or spec.chdir or spec.python:
        node.workerinput.update({_CONTROLLER_OUT: str(out.absolute()), _CODE: code_digest()})


class BundleTransfer:
    """On a worker. One that shares the controller's folder has nothing to carry."""

    def __init__(self, config: Any, out: Path) -> None:
        told = getattr(config, "workerinput", {})
        self._controller_out: str | None = told.get(_CONTROLLER_OUT)
        self._code: str | None = told.get(_CODE)
        self.is_remote = self._controller_out is not None
        self._scratch = GuardedScratch() if self.is_remote else None
        self.out = self._scratch.path if self._scratch else out

    def refuse_other_code(self) -> None:
        if self._code not in (None, code_digest()):
            problem = f"a worker runs other code ({code_digest()}) than the controller ({self._code})"
            raise InputError(f"{problem}. Install the same harness-canary on both, and start the worker anew.")

    def with_controller_paths(self, encoded: bytes) -> bytes:
        """A JSON reply, with each bundle's path as it will be on the controller."""
        here, there = (
            json.dumps(str(path), ensure_ascii=False)[1:-1].encode() for path in (self.out, self._controller_out)
        )
        return encoded.replace(here, there) if self.is_remote else encoded

    def pack(self) -> str:
        """The bundles that were kept since the last call, as a zip file in base64."""
        files = sorted(path for path in self.out.rglob("*") if path.is_file()) if self.is_remote else []
        if not files:
            return ""
        with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for path in files:
                archive.write(path, path.relative_to(self.out))
        for folder in self.out.iterdir():
            shutil.rmtree(folder)
        return base64.b64encode(data.getvalue()).decode()

    def close(self) -> None:
        if self._scratch:
            self._scratch.remove()


def unpack(reply: Reply, packed: str, out: Path) -> Reply:
    """Puts a reply's bundles in `out`. If they do not fit, the reply comes back without them."""
    if not packed:
        return reply
    try:
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(packed))) as archive, guarded_scratch() as scratch:
            archive.extractall(scratch)  # It drops `..` and a leading `/` from names.
            for bundle in scratch.iterdir():
                put_in_place(bundle, out / bundle.name)
    except OSError as error:
        return _without_bundles(reply, out, error)
    return reply


def _without_bundles(reply: Reply, out: Path, error: OSError) -> Reply:
    def noted(result: Result | None) -> Result | None:
        return without_bundle(result, out, error) if result and result.bundle else result

    if reply.outcome:
        return replace(reply, outcome=replace(reply.outcome, result=noted(reply.outcome.result)))
    if reply.tally:
        sightings = [replace(sighting, result=noted(sighting.result)) for sighting in reply.tally.sightings]
        return replace(reply, tally=replace(reply.tally, sightings=sightings))
    return reply
