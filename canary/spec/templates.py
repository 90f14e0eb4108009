"""The Jinja2 templates of a profile, and the variables that they see."""

import contextlib
import functools
import json
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from canary.bundled import bundled
from canary.spec.scenario import McpServer, ScenarioFile

if TYPE_CHECKING:
    import jinja2

Variables = dict[str, Any]


class TemplateError(Exception):
    pass


def variables(
    tasks: list[Variables], workspace: Path, home: Path, port: int, profile: str, scenario: ScenarioFile, agent: str
) -> Variables:
    return {
        "tasks": tasks,
        "calls": len(tasks) + scenario.spare_calls,
        "workspace": str(workspace),
        "home": str(home),
        "port": port,
        "profile_dir": str(Path(profile).absolute().parent),
        "seconds": _bare(scenario.seconds),
        "idle_seconds": _bare(scenario.idle_seconds),
        "checks": scenario.checks,
        "mcp_servers": [{"name": name, "command": _server_command(server)} for name, server in scenario.mcp.items()],
        "agent": agent,
        "python": sys.executable,
    }


def _server_command(server: McpServer) -> list[str]:
    if server.kind == "probe":
        return [sys.executable, "-P", "-m", "canary.cli.main", "mcp"]
    return [sys.executable, "-P", str(bundled() / "stubs" / "mcp_server.py"), msgspec.json.encode(server).decode()]


def _bare(seconds: float | None) -> float | None:
    """`3`, not `3.0`, for a harness whose flag takes a whole number."""
    return int(seconds) if seconds and seconds == int(seconds) else seconds


def task_variables(
    task_id: str, prompt: str, deps: list[str], wave: int | None, files: list[str], verify: list[str]
) -> Variables:
    return {"id": task_id, "prompt": prompt, "deps": deps, "wave": wave, "files": files, "verify": verify}


def render(source: str, names: Variables) -> str:
    if not _is_template(source):
        return source
    try:
        return _compile(source).render(names)
    except Exception as error:  # A template is a user's program: it can raise anything.
        line = f" (line {number} of the template)" if (number := getattr(error, "lineno", 0)) > 1 else ""
        raise TemplateError(f"{error}{line}") from None


def precompile(source: str) -> None:
    if _is_template(source):
        with contextlib.suppress(Exception):  # `render` will report it.
            _compile(source)


def _is_template(source: str) -> bool:
    return "{{" in source or "{%" in source


@functools.cache
def _compile(source: str) -> "jinja2.Template":
    return _environment().from_string(source)


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    # Jinja's own comment opener would eat the shell's `${#list[@]}`.
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined, keep_trailing_newline=True, comment_start_string="{##", autoescape=False
    )
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    environment.filters["tojson"] = lambda value, indent=None: json.dumps(value, ensure_ascii=False, indent=indent)
    return environment
