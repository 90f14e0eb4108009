"""A verdict in every report: a case that proves nothing, a finding below `fail_on`, and a disk with no room."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.common import BIN, canary, loop_profile

LOOP = "for i in $(seq {{ calls }}); do echo go | claude -p; done"
HIDES_CAUSES = 'for i in $(seq {{ calls }}); do echo go | claude -p >/dev/null 2>&1 || bad=1; done; exit "${bad:-0}"'
ON_LOOP = ("--engine", "loop.toml", "--io", "pipe")
RED = ("quarantine-live", "--engine", "exit-0-on-partial", "--io", "pipe")
# Of its three cases, the last shard gets the simulated one.
RED_ON_VIRTUAL_TIME = ("all-succeed", "killed-after-debit", "--engine", "debit-before-record")


def write_profile(folder, script, extra=""):
    (folder / "loop.toml").write_text(
        "version = 1\n" + loop_profile(script, f"grace_s = 0.5\nagent.min_seconds = 0\n{extra}")
    )


def report(folder):
    return json.loads((folder / "r.json").read_text())


def run_pytest(folder, *args):
    argv = [sys.executable, "-m", "pytest", "s.toml", "-rsx", "--canary-engine=loop.toml", "--canary-io=pipe", *args]
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False)


def test_a_case_whose_own_checks_skipped_is_a_skip_everywhere_and_the_run_passes(tmp_path):
    write_profile(tmp_path, LOOP)
    (tmp_path / "s.toml").write_text('version = 1\nproves = ["api-agrees"]\n[[task]]\nid = "a"\n')
    run = canary("run", "s.toml", *ON_LOOP, "--json=r.json", "--junit=r.xml", "--html=r.html", cwd=tmp_path)
    (result,) = report(tmp_path)["results"]
    reason = result["skip_reason"]
    assert (run.returncode, result["verdict"], reason.startswith("api-agrees was not tested: ")) == (0, "skip", True)
    assert f"skip s [pipe, claude]: {reason}" in run.stdout
    assert ElementTree.parse(tmp_path / "r.xml").find(".//skipped").get("message") == reason
    assert "api-agrees was not tested" in (tmp_path / "r.html").read_text()
    assert reason in run_pytest(tmp_path).stdout


def test_a_finding_below_fail_on_is_shown_and_fails_nothing_and_the_flag_wins(tmp_path):
    write_profile(tmp_path, HIDES_CAUSES, 'fail_on = "High"')
    task = 'id = "a"\nexpect = "blocked"\nsteps = [{ stderr = "{{ cause }}" }, { exit = 3 }]\n'
    (tmp_path / "s.toml").write_text(f"version = 1\nsentinel = false\n[[task]]\n{task}")
    run = canary("run", "s.toml", *ON_LOOP, "--json=r.json", "--junit=r.xml", cwd=tmp_path)
    (result,), (group,) = report(tmp_path)["results"], report(tmp_path)["findings"]
    assert (run.returncode, result["verdict"], group["severity"], group["fails_gate"]) == (0, "fail", "medium", False)
    assert group["cases"] == [{"scenario": "s", "io": "pipe", "agent": "claude"}]
    assert f"[medium: {group['code']}]" in run.stdout
    assert "1 red case below fail_on = high" in run.stdout
    assert ElementTree.parse(tmp_path / "r.xml").find(".//failure") is None

    assert canary("run", "s.toml", *ON_LOOP, "--fail-on=MEDIUM", "--junit=r.xml", cwd=tmp_path).returncode == 1
    assert ElementTree.parse(tmp_path / "r.xml").find(".//failure").get("type") == group["code"]
    repro = ("repro", result["bundle"], "--judge")
    assert [canary(*repro, *flags, cwd=tmp_path).returncode for flags in ([], ["--fail-on=advice"])] == [0, 1]
    runs = [run_pytest(tmp_path, *flags) for flags in ([], ["--canary-fail-on=Medium"], ["-o", "canary_fail_on=low"])]
    assert ([one.returncode for one in runs], "1 red case below fail_on" in runs[0].stdout) == ([0, 1, 2], True)


def test_an_update_migrates_a_version_1_baseline(tmp_path):
    rows = [{"scenario": name, "agent": "claude", "io": "pipe", "check": "exit-honest"} for name in ("not-run", RED[0])]
    (tmp_path / "b.json").write_text(json.dumps({"version": 1, "engine": RED[2], "findings": rows}))
    assert canary("run", *RED, "--baseline=b.json", "--json=r.json", cwd=tmp_path).returncode == 0
    (group,) = report(tmp_path)["findings"]
    assert canary("run", *RED, "--baseline=b.json", "--update-baseline", cwd=tmp_path).returncode == 0
    migrated = [rows[0], {**rows[1], "code": group["code"]}]
    assert json.loads((tmp_path / "b.json").read_text()) == {"version": 2, "engine": RED[2], "findings": migrated}


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs the canary with a tmpfs at `disk`. Its output ends with what is left there."""
    (tmp_path / "disk").mkdir()

    def run(options, *args, before="true"):
        script = f'mount -t tmpfs -o {options} none disk || exit 99; {before}; "$@"; code=$?; '
        script += 'echo "left: $(ls -A disk)"; exit $code'
        argv = ["unshare", "-rm", "sh", "-c", script, "sh", BIN / "canary", *args]
        return subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)

    try:
        is_allowed = run("ro", "--version").returncode == 0
    except FileNotFoundError:
        is_allowed = False
    if not is_allowed:
        pytest.skip("a tmpfs cannot be mounted here")
    return run


@pytest.mark.parametrize(
    ("options", "args"),
    [
        ("ro", ["run", *RED]),
        ("size=16k", ["run", *RED]),
        ("size=16k", ["run", *RED, "--tx=popen//chdir=worker"]),
        ("ro", ["sim", "--seeds=43", "--engine=rung-without-key"]),
        ("ro", ["nightly", *RED_ON_VIRTUAL_TIME, "--date=2027-03-04", "--shard=3/3", "--minutes=0.0001", "-n1"]),
    ],
    ids=["read-only", "full", "remote", "sim", "nightly"],
)
def test_an_out_with_no_room_costs_the_bundle_and_not_the_verdict(on_small_disk, options, args):
    run = on_small_disk(options, *args, "--out=disk")
    assert (run.returncode, "The bundle could not be kept" in run.stdout) == (1, True), run
    assert (run.stdout.endswith("left: \n"), "bundle: " in run.stdout, "Traceback" in run.stderr) == (
        True,
        False,
        False,
    )


def test_a_repro_with_no_room_still_says_that_it_failed_again(on_small_disk, tmp_path):
    canary("run", *RED, "--json=r.json", cwd=tmp_path)
    run = on_small_disk("size=16k", "repro", report(tmp_path)["results"][0]["bundle"], "--out=disk")
    assert (run.returncode, "The bundle could not be kept" in run.stdout) == (1, True)
    assert run.stdout.endswith("failed again.\nleft: \n")


def test_a_report_or_baseline_with_no_room_costs_neither_the_verdict_nor_the_other_files(on_small_disk, tmp_path):
    (tmp_path / "b.json").write_text(json.dumps({"version": 1, "engine": RED[2], "findings": []}))
    flags = ("--json=disk/r.json", "--junit=r.xml", "--baseline=disk/b.json", "--update-baseline")
    run = on_small_disk("size=4k", "run", *RED, *flags, before="cp b.json disk")
    assert (run.returncode, "0 passed, 1 failed" in run.stdout, run.stderr.count("cannot write it")) == (1, True, 2)
    assert run.stdout.endswith("left: b.json\n")
    assert "<failure" in (tmp_path / "r.xml").read_text()
