"""A user's regex that backtracks without end is stopped and named."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from canary.errors import InputError
from canary.execution.helpers import regex_guard
from canary.execution.helpers.regex_guard import UserPattern
from canary.spec.profile import TerminalPatterns
from support.common import BIN, loop_profile

ENDLESS, BAIT = r"(.*.*)*NEVER\d", "a line of a length that takes for ever"
SCRIPT = f"echo {BAIT} | tee run.log; for n in $(seq {{{{ calls }}}}); do claude -p '{BAIT}' </dev/null; done"
PATTERNS = [UserPattern("p.toml: other", "x"), UserPattern("p.toml: key", ENDLESS)]


class Holder:
    pattern: re.Pattern

    def search(self):
        return self.pattern.search(BAIT)


def through_an_attribute():
    holder = Holder()
    holder.pattern = re.compile(ENDLESS)
    holder.search()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(regex_guard, "_TICK_S", 0.01)
    monkeypatch.setattr(regex_guard, "_CALL_S_MAX", 0.1)


@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("search", [lambda: re.search(ENDLESS, BAIT), through_an_attribute])
def test_the_pattern_is_named_however_it_is_held(search):
    with pytest.raises(InputError, match=r"^p\.toml: key: the regex"), regex_guard.watching(PATTERNS):
        search()


@pytest.mark.usefixtures("impatient")
def test_many_short_searches_and_one_over_a_big_text_are_left_alone():
    pattern, until = re.compile(ENDLESS), time.process_time() + 0.5
    with regex_guard.watching([*PATTERNS, UserPattern("p.toml: linear", r"\w{1,9}\d")]):
        while time.process_time() < until:
            pattern.search("short")
        re.search(r"\w{1,9}\d", "some words " * 1_000_000)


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
