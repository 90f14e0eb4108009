"""Output that nobody reads changes neither a run nor an exit code."""

import contextlib
import os
import subprocess

import pytest

from support.common import BIN, DEADLINE_S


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
