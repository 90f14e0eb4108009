"""A new rule takes one module and one broken harness: no table elsewhere has to hear of it."""

import json
import shutil

from canary.bundled import bundled
from canary.checks import CHECKS
from support.common import ROOT, canary

MODULE = '''"""`stays-polite`: the harness does not curse."""

from canary.checks.rule import Judgements, Rule, Run, Severity, check, passed

CURSES = Rule("harness-curses", Severity.ADVICE, "The harness cursed.", "Say it kindly.")


@check("The harness does not curse.")
def stays_polite(run: Run) -> Judgements:
    yield CURSES.broken("it said drat") if "drat" in run.history.output else passed("it never said drat")
'''
FAULT = '''from pocket.harness import Harness


class Curses(Harness):
    """Curses at each call."""

    def judge(self, call):
        self.tell("remark", "drat")
        return super().judge(call)
'''
ENTRY = """
[pocket-loop-curses]
sound = "pocket-loop"
fault = "pocket/faults/manners.py:Curses"
scenario = "all-succeed"
code = "harness-curses"
"""


def test_one_module_and_one_broken_harness_are_run_reported_and_explained(tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT / "canary", copy / "canary")
    shutil.copytree(bundled() / "stubs", copy / "stubs")
    (copy / "scenarios").symlink_to(bundled() / "scenarios")
    (copy / "canary/checks/rules/stays_polite.py").write_text(MODULE)
    (copy / "stubs/pocket/faults/manners.py").write_text(FAULT)
    with (copy / "stubs/broken.toml").open("a") as manifest:
        manifest.write(ENTRY)
    given = {"cwd": tmp_path, "env": {"PYTHONPATH": str(copy)}}

    canary("run", "all-succeed", "--engine", "pocket-loop-curses", "--io", "pipe", "--json", "r.json", **given)
    assert [one["code"] for one in json.loads((tmp_path / "r.json").read_text())["findings"]] == ["harness-curses"]
    explained = " ".join(canary("explain", "harness-curses", **given).stdout.split())
    assert [
        words for words in ("Say it kindly.", "Curses at each call.", "pocket-loop-curses") if words not in explained
    ] == []


def test_each_code_belongs_to_one_check():
    """A check takes every rule that stands at the top of its module, so it must not import another's by name."""
    codes = [rule.code for check in CHECKS.values() for rule in check.rules]
    assert len(codes) == len(set(codes))
