"""The nightly gate. Shards past the first leave the self-test out, which tox runs by itself."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from canary.execution.commands.collector import ResultCollector
from canary.execution.commands.nightly import _gate_for_seeds, _runs_selftest
from canary.spec.profile_loader import load_profile
from support.common import ROOT, canary, loop_profile

ONE_TASK = 'version = 1\nsentinel = false\n[[task]]\nid = "a"\ndesc = "NAME"\n'

# `always` exits 1 for no reason, `moody` every other time, and `mended` no longer does.
# It makes no call for a generated scenario, so that no time goes into shrinking one.
HARNESS = """case {{ tasks[0].prompt | quote }} in always*|known*|mended*|moody*) ;; *) exit 9;; esac
for i in $(seq {{ calls }}); do echo go | claude -p; done
[ -t 1 ] && exit 0
case '{{ tasks[0].prompt }}' in
always*|known*) echo '| `x` <b>'; exit 1;;
moody*) mkdir COUNT 2>/dev/null && exit 1;;
esac; exit 0"""


def night(folder, *args):
    run = canary("nightly", *args, "--date", "2027-03-04", "--out", "n", cwd=folder)
    return run, json.loads((folder / "n" / "report.json").read_text())


def test_a_green_night_prints_the_seeds_that_the_date_gave(tmp_path):
    run, report = night(tmp_path, "all-succeed", "--minutes", "0.0001", "--shard", "2/2", "-n", "1")
    assert (run.returncode, report["seeds"]["seeds"][0][0], report["new"]) == (0, 20270304500000, [])
    assert 0 < report["seeds"]["runs"] < 500000
    assert "seeds: 20270304500000:" in run.stdout
    assert (tmp_path / "n" / "summary.md").read_text().startswith("# The night of 2027-03-04 passed")
    assert ElementTree.parse(tmp_path / "n" / "junit.xml").find("testsuite").get("failures") == "0"


def test_it_tells_new_from_known_mended_and_flaky_and_never_retries_to_green(tmp_path):
    names = ("always", "known", "mended", "moody")
    for name in names:
        (tmp_path / f"{name}.toml").write_text(ONE_TASK.replace("NAME", name))
    script = HARNESS.replace("COUNT", str(tmp_path / "once"))
    (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile(script, "sandbox = false"))
    known = [
        {"scenario": name, "agent": "claude", "io": "pipe", "check": "exit-honest"} for name in ("known", "mended")
    ]
    (tmp_path / "b.json").write_text(json.dumps({"version": 1, "engine": "loop", "findings": known}))
    options = ("--engine", "loop.toml", "--baseline", "b.json", "--minutes", "0.0001", "-n", "1")

    run, report = night(tmp_path, *(f"{name}.toml" for name in names), *options, "--shard", "2/2")
    rows = {kind: [row["what"] for row in report[kind] if " in " in row["what"]] for kind in ("new", "flaky", "mended")}
    assert rows == {
        kind: [f"exit-honest in {name} [pipe, claude]"]
        for kind, name in (("new", "always"), ("flaky", "moody"), ("mended", "mended"))
    }
    code = next(row["code"] for row in report["new"] if row["severity"])
    assert code in [group["code"] for group in report["findings"]]
    assert code in (tmp_path / "n" / "summary.md").read_text().partition("## Findings")[2]
    assert "`canary explain CODE`" in (tmp_path / "n" / "summary.md").read_text()
    assert "`canary explain CODE`" in run.stdout
    assert report["flaky"][0]["why"].startswith("failed 1 of 5 runs")
    assert (run.returncode, "## Flaky" in (tmp_path / "n" / "summary.md").read_text()) == (1, True)

    (tmp_path / "once").rmdir()
    run, report = night(tmp_path, "moody.toml", *options)
    assert (run.returncode, report["new"], len(report["flaky"])) == (1, [], 1)  # Flaky alone is still red.
    assert (report["selftest"], "self-test" in (tmp_path / "n" / "summary.md").read_text().lower()) == (None, False)


def test_only_our_own_harness_has_the_selftest():
    harnesses = {name: _runs_selftest(load_profile(name), (1, 2)) for name in ("reference", "shell-loop", "ralphy")}
    assert harnesses == {"reference": True, "shell-loop": False, "ralphy": False}


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_and_the_one_for_users_pass_actionlint(tmp_path):
    (tmp_path / "theirs.yml").write_text((ROOT / "docs" / "ci.md").read_text().split("```yaml\n")[1].split("```")[0])
    subprocess.run(["actionlint", ROOT / ".github" / "workflows" / "nightly.yml", tmp_path / "theirs.yml"], check=True)


def test_a_stale_or_mended_row_of_the_baseline_excuses_no_seed(tmp_path):
    rows = [
        {"scenario": name, "agent": "claude", "io": "pipe", "check": "failure-block"} for name in ("gone", "bad-key")
    ]
    (tmp_path / "b.json").write_text(json.dumps({"version": 1, "engine": "resume-recalls-nothing", "findings": rows}))
    collector = ResultCollector("resume-recalls-nothing", tmp_path / "b.json")
    assert _gate_for_seeds(collector, []).knows_generated("failure-block", "block-late")
    collector.summary.mended = [row for row in collector.gate.baseline.findings if row.scenario == "bad-key"]
    assert not _gate_for_seeds(collector, []).knows_generated("failure-block", "block-late")
