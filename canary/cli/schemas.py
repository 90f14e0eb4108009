"""The JSON Schema of each stored format, made from the type that reads it."""

from typing import Any

import msgspec

from canary.history import History
from canary.history.bundle import BundleRecord
from canary.probe.ingest import PostedEvent
from canary.runplan.core.inputs.plan import Meta, Task
from canary.runplan.core.inputs.settings import Settings
from canary.runplan.core.records.events import Record as JournalRecord
from canary.runplan.host.session import Setup
from canary.spec import ProfileFile, ScenarioFile
from canary.spec.baseline import Baseline

Schema = dict[str, Any]

TYPES: dict[str, Any] = {
    "scenario": ScenarioFile,
    "profile": ProfileFile,
    "settings": Settings,
    "plan": tuple[Meta, Task],
    "baseline": Baseline,
    "journal": JournalRecord,
    "run-setup": Setup,
    "bundle-case": BundleRecord,
    "bundle-history": History,
    "probe-event": PostedEvent,
}
_WRITTEN_BY_PEOPLE = ("scenario", "profile", "settings", "plan")  # Their loaders refuse an unknown key.


def schema_of(name: str) -> Schema:
    schema = msgspec.json.schema(TYPES[name])
    if name in _WRITTEN_BY_PEOPLE:
        for definition in schema["$defs"].values():
            definition["additionalProperties"] = False
    if name == "plan":
        schema = _plan_line(schema["$defs"])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _plan_line(definitions: Schema) -> Schema:
    """A record of any other type is prose."""
    rules = []
    for kind, definition in definitions.items():
        definition["properties"]["type"] = {"const": kind.lower()}
        rules.append({"if": {"properties": {"type": {"const": kind.lower()}}}, "then": {"$ref": f"#/$defs/{kind}"}})
    line = {"type": "object", "required": ["type"], "properties": {"type": {"type": "string"}}}
    return {**line, "allOf": rules, "$defs": definitions}
