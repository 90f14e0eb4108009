"""What keeps a case away from the rest of the machine, and away from the real agents."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from canary.errors import CannotJudge
from canary.findings.box import Box
from canary.report.text import enforcement
from canary.runner.stubs import real_cli, redirect
from support.common import canary, loop_profile, needs_namespaces, red

ASK = "claude -p go </dev/null"
ONE_TASK = 'sentinel = false\n[[task]]\nid = "a"\n'


def screen(outcome):
    return [line.text for line in outcome.history.seen.last_snapshot.lines]


@needs_namespaces
def test_a_harness_that_kills_all_it_can_reaches_nothing_outside_its_case(run_scenario):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        script = f"grep -qa '^cat' /proc/{bystander.pid}/cmdline && echo seen; kill -KILL 1; {ASK}"
        outcome = run_scenario(ONE_TASK, loop_profile(script))
    assert (outcome.result.enforced.processes, "seen" in screen(outcome), red(outcome)) == (True, False, {})


def test_a_report_says_what_was_enforced_and_why_the_rest_was_not():
    assert enforcement(Box(True, True, True, True)) == "Enforced: no network, no other processes, your files read-only."
    assert enforcement(Box(True, True)).endswith("your files read-only (the sandbox was turned off).")
    assert "Not enforced: no other processes (this system refuses it)" in enforcement(Box(True, False, True, True))
    assert "was not enforced" in enforcement(Box())
    assert enforcement(Box(False, False, True, True)).endswith("Your files were read-only.")


@pytest.fixture
def real_agent(tmp_path):
    """Where an SDK keeps its own, and it leaves a file if it runs."""

    def install(name):
        (path := tmp_path / name).parent.mkdir(parents=True)
        path.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\nsleep 60\n")
        path.chmod(0o755)
        return path

    return install


NESTED = "node_modules/takt/node_modules/@anthropic-ai/claude-agent-sdk-linux-x64/claude"


@needs_namespaces
def test_a_bundled_agent_is_covered_whatever_starts_it_and_stays_as_it_was(run_scenario, real_agent, tmp_path):
    path = real_agent(NESTED)
    outcome = run_scenario(ONE_TASK, loop_profile(f"env -i {path} -p go </dev/null"), sandbox=False)
    assert (red(outcome), outcome.history.calls[0].asked.was_redirected) == ({}, True)
    assert ((tmp_path / "ran").exists(), "sleep 60" in path.read_text()) == (False, True)


STARTS_IT = {
    "python": [sys.executable, "-c", "import subprocess, sys; subprocess.run([sys.argv[1], '-p', 'go'], input=b'')"],
    "node": ["node", "-e", "require('child_process').execFile(process.argv[1], ['-p', 'go']).stdin.end()"],
}


@pytest.mark.parametrize("language", STARTS_IT)
def test_a_bundled_agent_that_was_not_found_is_swapped_as_it_starts(run_scenario, real_agent, tmp_path, language):
    if not shutil.which(STARTS_IT[language][0]):
        pytest.skip("needs Node.js")
    real_agent("far/claude_agent_sdk/_bundled/claude")
    command = [*STARTS_IT[language], f"{tmp_path}/far/claude_agent_sdk/_bundled/claude"]
    outcome = run_scenario(
        ONE_TASK, f'name = "sdk"\nwork = "iterations"\ncommand = {json.dumps(command)}\n', sandbox=False
    )
    assert (outcome.history.calls[0].asked.was_redirected, (tmp_path / "ran").exists()) == (True, False)


def test_one_that_cannot_be_redirected_is_refused_or_stopped(real_agent, tmp_path):
    path = real_agent("far/" + NESTED)
    assert real_cli.bundled(("sh",), (str(tmp_path / "far"),), os.defpath) == {str(path): "claude"}
    (tmp_path / "harness").write_text("#!/usr/bin/env bun\n")
    with pytest.raises(CannotJudge, match="was not started"):
        redirect.refuse_if_out_of_reach(str(tmp_path / "harness"), [str(path)])
    run = canary("exec", "all-succeed", "--", "sh", "-c", f"{path}; touch went-on", cwd=tmp_path)
    assert (run.returncode, str(path) in run.stderr, (tmp_path / "went-on").exists()) == (125, True, False)


@needs_namespaces
def test_an_agent_on_the_users_path_is_covered_however_it_was_installed(
    run_scenario, real_agent, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str((path := real_agent("bin/claude")).parent), prepend=":")
    assert red(run_scenario(ONE_TASK, loop_profile(f"{path} -p go </dev/null"), sandbox=False)) == {}
    assert not (tmp_path / "ran").exists()


def test_exec_serves_a_part_that_has_detached(real_agent, tmp_path):
    env = {"PATH": f"{real_agent('bin/claude').parent}:{os.environ['PATH']}"}
    line = f"(sleep 0.3; {ASK} --output-format json > said) &"
    assert canary("exec", "all-succeed", "--", "sh", "-c", line, cwd=tmp_path, env=env).returncode == 0
    assert ("success" in (tmp_path / "said").read_text(), (tmp_path / "ran").exists()) == (True, False)


@needs_namespaces
def test_the_sandbox_works_with_its_folders_in_shared_memory(tmp_path):
    (tmp_path / "s.toml").write_text(f"version = 1\n{ONE_TASK}")
    (tmp_path / "p.toml").write_text("version = 1\n" + loop_profile(f"{ASK} && mktemp -p /tmp"))
    run = canary("run", "s.toml", "--engine", "p.toml", cwd=tmp_path, env={"TMPDIR": "/dev/shm"})
    assert (run.returncode, "your files read-only." in run.stdout) == (0, True), run.stdout + run.stderr


def test_a_login_shell_still_finds_the_stub(run_scenario, tmp_path):
    assert red(run_scenario(ONE_TASK, loop_profile(f"sh -lc '{ASK}'"))) == {}
    (tmp_path / ".bash_profile").write_text("PATH=/usr/bin:/bin; export MINE=kept\n")
    line = "echo $MINE; claude --version"
    run = canary("exec", "all-succeed", "--", "bash", "-lc", line, cwd=tmp_path, env={"HOME": str(tmp_path)})
    assert run.stdout.split()[:2] == ["kept", "2.1.358"]


@pytest.mark.parametrize(("flags", "key"), [([], "sk-canary-made-up"), (["--keep-keys"], "the-users")])
def test_exec_keeps_the_environment_but_for_the_agents_keys(tmp_path, flags, key):
    env = {"ANTHROPIC_API_KEY": "the-users", "DEPLOY_TOKEN": "mine"}
    line = "echo $ANTHROPIC_API_KEY $DEPLOY_TOKEN"
    assert (
        canary("exec", "all-succeed", *flags, "--", "sh", "-c", line, cwd=tmp_path, env=env).stdout == f"{key} mine\n"
    )


def test_under_exec_a_daemon_that_has_ended_is_gone(tmp_path):
    line = "(true & echo $! > pid); while kill -0 $(cat pid) 2>/dev/null; do :; done; exit 3"
    assert canary("exec", "all-succeed", "--", "sh", "-c", line, cwd=tmp_path).returncode == 3
