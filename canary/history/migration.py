"""Brings the files of an older bundle up to date, as plain JSON, before anything else reads them."""

from typing import Any

Table = dict[str, Any]

# Version 1 had every field at the top. By the group that holds them now; `a:b` is the old `a` under the name `b`.
_GROUPS_OF_HISTORY = {
    "given": "io argv isolated time_limit_s idle_limit_s secret mcp_servers spare_calls plan_footer ran_before "
    "began_ms sim",
    "seen": "printed vanished trimmed detached ports crash ending ending_detail exit_code last_look:last_snapshot",
    "left": "children_left:children untraced users_work_lost work_lost plans",
}
_GROUPS_OF_CALL = {
    "asked": "agent:program argv prompt env seat protocol prompt_cut unattached was_redirected",
    "played": "failure declined said_marker echoed_marker warned_of_limit limit_resets_ms spins replayed spent "
    "spent_in_part",
    "written": "said wrote:lines stream_ends raw cause_written:cause_at secret_written:has_secret",
    "effects": "files children listings",
}
# It kept a call's purpose only in the words of its `problem`.
_PURPOSES = {"its prompt names no task": "unplaced", "it is a closing call, after the marker": "closing"}
_SIDE_CALL = "it is a side call"


def history_from_version_1(old: Table) -> Table:
    if "work_lost" not in old:
        _add_what_the_first_release_left_out(old)
    abandoned = old.pop("abandoned", [])
    calls = [_call(call, abandoned) for call in old.get("calls", [])]
    for looked in (*old.get("holds", []), old.get("crash")):
        if looked:
            looked["snapshot"] = looked.pop("look", None)
    interventions = _interventions(old)
    key_traces = {**(old.pop("key_traces", None) or {}), "in_files": old.pop("files_with_secret", [])}
    agents = [survivor for survivor in old.pop("survivors", []) if survivor not in old["children_left"]]
    new = _grouped(old, _GROUPS_OF_HISTORY)
    new["left"] |= {"agents": agents, "key_traces": key_traces}
    return new | {
        "version": 2,
        "calls": calls,
        "tool_calls": [_grouped(call, {"asked": "name:program argv env"}) for call in old.get("tool_calls", [])],
        "interventions": interventions,
        "twin": old.get("twin") and history_from_version_1(old["twin"]),
        "controls": [history_from_version_1(control) for control in old.get("controls", [])],
    }


def _add_what_the_first_release_left_out(old: Table) -> None:
    """It recorded neither which call said the marker, nor which survivors were no agents."""
    old["children_left"] = [survivor for survivor in old["survivors"] if survivor.startswith("a child of")]
    profile = old["profile"]
    if not profile.get("agent", {}).get("says_done"):
        return
    with_marker = old["tasks"] if profile["work"] == "tasks" else old["tasks"][-1:]
    meant_to_succeed = {task["id"] for task in with_marker if task["expect"] == "done"}
    for call in old["calls"]:
        call["said_marker"] = call["task_id"] in meant_to_succeed and call["outcome"] in ("success", "mixed")


def _call(old: Table, abandoned: list[int]) -> Table:
    purpose = _purpose(old)
    new = _grouped(old, _GROUPS_OF_CALL)
    new["asked"]["in_frames"] = new["written"]["stream_ends"].get("stdout", "").rstrip().endswith("}")
    return new | {"purpose": purpose, "was_abandoned": new["number"] in abandoned}


def _purpose(call: Table) -> str | None:
    if call.pop("is_query", False):
        return "query"
    if call["task_id"]:
        return "task"
    if call.get("role") or call["problem"] == _SIDE_CALL:
        return "role"
    return _PURPOSES.get(call["problem"])


def _interventions(old: Table) -> list[Table]:
    script = old.get("script", {})
    found = [{"at": acted["at"], "kind": acted["act"]} for acted in old.pop("acts", [])]
    if steered := script.pop("steered", None):
        found.append({"at": steered, "kind": "keys" if script.pop("typed_keys") else "reply"})
    if closed := script.pop("stdout_closed", None):
        found.append({"at": closed, "kind": "close-stdout"})
    return sorted(found, key=lambda one: one["at"]["seq"])


def _grouped(old: Table, groups: dict[str, str]) -> Table:
    new = dict(old)
    for group, names in groups.items():
        renames = ((name.partition(":")[0], name.rpartition(":")[2]) for name in names.split())
        new[group] = {now: new.pop(then) for then, now in renames if then in new}
    return new


def record_with_codes(record: Table) -> Table:
    """The first release had no codes. Each of its red checks gets one, the check's name, that no gate tolerates."""
    for check in record["result"]["checks"]:
        if check["verdict"] in ("fail", "unknown") and not check.get("violations"):
            code = {"code": check["check"], "severity": "high" if check["verdict"] == "fail" else None}
            told = {key: check[key] for key in ("message", "evidence", "next_actions", "known")}
            check |= {**code, "codes": [check["check"]], "violations": [code | told]}
    return record
