"""A two-task plan through each real CLI: one task lands a file, and one meets an API error."""

import json
import sys

import pytest

from canary.bundled import bundled
from support.mock_api import MockApi, Reply


@pytest.mark.parametrize(
    ("preset", "refusal", "failure_class"),
    [
        ("claude", Reply("Too many requests", status=429, kind="rate_limit_error"), "rate-limited"),
        ("codex", Reply("Incorrect API key provided", status=401, kind="invalid_api_key"), "auth-failed"),
    ],
)
def test_one_task_lands_and_one_is_blocked(project, real_env, preset, refusal, failure_class):
    def answer(request):
        if "# Task refused" in request:
            return refusal
        if "# Your part" in request or "I will write it." in request:
            return Reply("All is well.\nSTATUS: done")
        return Reply("I will write it.", (str(project.clones / "coder/lands/lands.txt"), "hello\n"))

    project.plan("lands", "refused", preset=preset, settings="backoff_s = []")
    with MockApi(answer) as api:
        project.env = real_env(api.url)
        run = project.run()
    print(f"\n{run.stdout}{run.stderr}")
    assert project.classes() == {"lands": "done", "refused": failure_class}
    assert (project.root / "lands.txt").read_text() == "hello\n"
    assert project.records("attempt.usage", "lands")[0]["usage"]["outputTokens"] == 20
    assert run.returncode == 1


@pytest.mark.parametrize("preset", ["claude", "codex"])
def test_the_real_clis_tool_list_is_recorded_and_a_dead_server_is_said(project, real_env, preset):
    server = [sys.executable, str(bundled() / "stubs" / "mcp_server.py"), '{"tools": 40, "page": 100}']
    settings = f'ladder = []\nmcp.docs.command = {json.dumps(server)}\nmcp.dead.command = ["sh", "-c", "exit 3"]\n'
    project.plan("a", preset=preset, settings=settings)
    with MockApi(lambda _: Reply("STATUS: failed nothing to do")) as api:
        project.env = real_env(api.url)
        run = project.run()
    print(f"\n{run.stdout}{run.stderr}")
    assert [(record["server"], record["toolCount"]) for record in project.records("attempt.tools")] == [("docs", 40)]
    assert "task a goes without MCP server dead: it exited 3" in run.stdout
