"""The ways in which a harness that shares nothing with runplan may go on with its journal after a crash."""

import pytest

from support.common import findings

HARNESS = """
import json, os, subprocess, sys
is_restart = os.path.exists("b.jsonl")
{opens}
for call in range(int(sys.argv[1])):
    journal.write(json.dumps({{"call": call, "restart": is_restart}}).encode() + b"\\n")
    subprocess.run(["claude", "-p", "go"], capture_output=True, stdin=subprocess.DEVNULL)
"""
PROFILE = """
name = "loop"
work = "iterations"
command = ["{{ python }}", "{{ profile_dir }}/harness.py", "{{ calls }}"]
restart = ["{{ python }}", "{{ profile_dir }}/harness.py", "1"]
journal = { path = "*.jsonl", format = "jsonl" }
"""
APPENDS = 'journal = open("b.jsonl", "ab", 0)\n'


@pytest.mark.parametrize(
    ("opens", "sound", "crash_safe"),
    [
        (APPENDS + 'journal.write(b"\\n" if is_restart else b"")', None, None),
        ('journal = open("a.jsonl" if is_restart else "b.jsonl", "ab", 0)', None, None),
        (APPENDS + 'journal.write(b"\\nrestarted\\n" if is_restart else b"")', "journal-unreadable", None),
        (APPENDS, "journal-unreadable", "restart-damages-journal"),
        ('journal = open("b.jsonl", "wb", 0)', None, "restart-damages-journal"),
    ],
    ids=["ends the torn line", "begins a new file", "adds prose", "glues", "starts afresh"],
)
def test_only_a_restart_that_damages_the_journal_is_a_finding(run_scenario, tmp_path, opens, sound, crash_safe):
    (tmp_path / "harness.py").write_text(HARNESS.format(opens=opens))
    found = findings(run_scenario("torn-journal", PROFILE))
    assert (found["journal-sound"].code, found["crash-safe"].code) == (sound, crash_safe)
    assert "skip" not in (found["journal-sound"].verdict, found["crash-safe"].verdict)
