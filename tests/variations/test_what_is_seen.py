"""What is taken for a phrase in a harness's source, and for a verify command among its programs."""

import pytest

from canary.history import History
from canary.history.history import Seen
from canary.spec import ProfileFile
from canary.variations import programs
from canary.variations.sought import phrases_sought_in


@pytest.mark.parametrize(
    ("code", "phrases"),
    [
        ('grep -qiE "rate.*limit|try again later" "$out"', ["rate limit", "try again later"]),
        ('case $reply in *"NEEDS_HUMAN"*) exit ;; esac', ["NEEDS_HUMAN"]),
        ('if "usage limit" in output.lower():', ["usage limit"]),
        (r're.search(r"(?i)\bout\s+of credit\b", text)', ["out of credit"]),
        ("if (/(session expired|log in again)/i.test(stderr)) {", ["session expired", "log in again"]),
        ('if (out.includes("<promise>BLOCKED</promise>")) {', ["<promise>BLOCKED</promise>"]),
        ('if strings.Contains(line, "API Error:") {', ["API Error:"]),
        ('LIMIT_PATTERNS = [\n  "hit your limit",\n  "quota",\n]', ["hit your limit"]),
        ('grep -q "error" log; grep -E "[0-9]+ files" log; echo "all is well"', []),
    ],
)
def test_phrases(code, phrases):
    assert phrases_sought_in([code]) == phrases


@pytest.mark.parametrize(
    ("argv", "names"),
    [
        (["make", "test"], ["make test"]),
        (["node", "/usr/bin/npm", "run", "lint"], ["npm run lint"]),
        (["python3", "-m", "pytest", "-q"], ["python3 -m pytest"]),
        (["/usr/bin/python3", "/usr/bin/pytest"], ["pytest"]),
        (["/bin/sh", "./scripts/check.sh"], ["scripts/check.sh"]),
        (["python3", "run_tests.py"], ["python3 run_tests.py"]),
        (["python3", "./scripts/check.py"], ["python3 check.py"]),
        (["bash", "-e", "check.sh"], ["check.sh"]),
        (["node", "/usr/bin/npm", "--silent", "test"], ["npm test"]),
        (["ruff", "format", "."], []),
        (["sh", "./check-rate-limit.sh"], []),
        (["node", "./build/worker.js"], []),
        (["npm", "install"], []),
        (["grep", "test", "log"], []),
        (["sh", "-c", "test -s a.txt"], []),
        (["bash", "/home/me/check.sh"], []),
        (["bash", "../check.sh"], []),
    ],
)
def test_verify_commands(argv, names):
    survey = History(profile=ProfileFile(1, "loop", ["loop"], "iterations"), seen=Seen(programs=[argv]))
    assert [step.name for step in programs.steps_in(survey)] == names


def test_one_that_is_not_found_on_path_is_named_as_not_varied():
    survey = History(profile=ProfileFile(1, "loop", ["loop"], "iterations"), seen=Seen(programs=[["./.venv/bin/ruff"]]))
    assert (list(programs.steps_in(survey)), programs.not_varied(survey)[-1]) == ([], "`ruff`")
