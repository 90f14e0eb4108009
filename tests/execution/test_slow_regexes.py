"""A user's regex that backtracks without end is stopped and named."""

import json
import subprocess
from pathlib import Path

import pytest

from canary.spec.profile import TerminalPatterns
from support.common import BIN, loop_profile

ENDLESS, BAIT = r"(.|\D)*\d{12}", "a line of a length that takes for ever"
SCRIPT = f"echo {BAIT} | tee run.log; for n in $(seq {{{{ calls }}}}); do claude -p '{BAIT}' </dev/null; done"


@pytest.mark.parametrize(
    ("key", "extra"),
    [
        ("terminal.success", f"[terminal]\nsuccess = '{ENDLESS}'"),
        ("agent.side_calls", f"[agent]\nside_calls = ['x{{9}}', '{ENDLESS}']"),
        ("journal.ignore", f"[journal]\npath = 'loop.sh'\nignore = ['x{{9}}', '{ENDLESS}']"),
    ],
)
def test_a_profiles_pattern_is_bad_input(run_scenario, tmp_path, key, extra):
    outcome = run_scenario("every-call-fails", loop_profile(f"seq -s ' ' 40; {SCRIPT}", extra))
    assert outcome.bad_input.startswith(f"{tmp_path}/profile.toml: {key}: the regex '{ENDLESS}' backtracks")


def test_it_is_stopped_in_the_simulator(run_scenario):
    outcome = run_scenario('[sim]\n[[task]]\nid = "a"\n', terminal=TerminalPatterns(done=ENDLESS))
    assert "terminal.done: the regex" in outcome.bad_input


def refusal(*args, cwd):
    done = subprocess.run([BIN / "canary", *args], cwd=cwd, capture_output=True, text=True, timeout=120)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def test_it_is_stopped_when_a_bundle_is_judged_again(run_scenario, tmp_path):
    profile = loop_profile(SCRIPT, "[terminal]\nsuccess = 'HARMLESS'\n[journal]\npath = 'missing'")
    bundle = Path(run_scenario("every-call-fails", profile, grace_s=0.3).result.bundle)
    for path in bundle.glob("*.json"):
        path.write_text(path.read_text().replace('"HARMLESS"', json.dumps(ENDLESS)))
    assert "terminal.success: the regex" in refusal("repro", "--judge", bundle, cwd=tmp_path)


def test_a_tasks_match_is_stopped_under_exec(tmp_path):
    (tmp_path / "s.toml").write_text(f"version = 1\n[[task]]\nid = 'a'\nmatch = '{ENDLESS}'\n")
    assert "s.toml: task a: match: the regex" in refusal("exec", "s.toml", "--", "claude", "-p", BAIT, cwd=tmp_path)
