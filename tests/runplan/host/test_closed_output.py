"""Output that nobody reads changes neither a run nor an exit code."""

import contextlib
import os
import subprocess

import pytest

from support.common import BIN, DEADLINE_S, only_linux


@contextlib.contextmanager
def unread(kind):
    """The writing end of a pipe or a terminal whose other end has gone."""
    reader, writer = os.pipe() if kind == "pipe" else os.openpty()
    os.close(reader)
    try:
        yield writer
    finally:
        os.close(writer)


def runplan(project, *args, redirect="", stdout=None, stderr=subprocess.PIPE):
    argv = ["sh", "-c", f'exec "$@" {redirect}', "sh", BIN / "runplan", *args]
    done = subprocess.run(argv, cwd=project.root, env=project.env, stdout=stdout, stderr=stderr, timeout=DEADLINE_S)
    return done.returncode, done.stderr or b""


@pytest.mark.parametrize("kind", ["pipe", "terminal"])
def test_a_run_goes_on_when_its_reader_has_gone(project, kind):
    project.plan("a")
    with unread(kind) as stdout:
        assert runplan(project, "run", "plan.jsonl", stdout=stdout) == (0, b"")
    assert project.classes() == {"a": "done"}


@pytest.mark.parametrize(
    "redirect", [">&-", "<&- >&- 2>&-", pytest.param("> /dev/full", marks=only_linux("needs /dev/full"))]
)
def test_a_run_goes_on_with_no_stream_to_write_to(project, redirect):
    project.plan("a")
    assert runplan(project, "run", "plan.jsonl", redirect=redirect) == (0, b"")
    assert project.records()[-1]["status"] == "success"


@pytest.mark.parametrize("kind", ["pipe", "terminal"])
def test_the_other_commands_keep_their_exit_codes(project, kind):
    project.plan("a")
    project.run()
    with unread(kind) as gone:
        for args in (["status"], ["status", "--json"], ["--help"]):
            assert runplan(project, *args, stdout=gone) == (0, b"")
        for args in (["run", "no-such-plan"], ["no-such-command"]):
            assert runplan(project, *args, stdout=gone, stderr=gone) == (2, b"")
