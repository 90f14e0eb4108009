"""From a range of seeds to a small scenario file, on virtual time and with real processes."""

import json
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from canary.execution.cases import load
from canary.execution.commands.selftest import CHECK_OF_CODE
from canary.execution.finds import reduce
from canary.execution.jobs import Reduce, Search, Source
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.common import BIN, DEADLINE_S, canary, loop_profile, red

REGRESSIONS = {path.stem for path in find_scenarios(["regressions"])}
PLANTED = [entry for entry in broken_harnesses().values() if entry.scenario in REGRESSIONS]

# With less patience than usual, since the shrinker waits it out for each candidate.
SWAPS_THE_HOST = "import canary.cli.runplan as cli\ncli.session.Session = None"
SPINS = """from canary.runplan.core.step import Core
from canary.runplan.simulator import simulation
simulation._CPU_S_MIN, simulation._CPU_S_PER_TASK = 0.2, 0
def spin(*_):
    while True: pass
Core.step = spin"""


def failures(folder):
    return json.loads((folder / "r.json").read_text())["failures"]


def test_at_least_eight_planted_bugs_need_an_order_of_events():
    assert len(PLANTED) >= 8


@pytest.mark.parametrize("harness", PLANTED, ids=lambda harness: harness.name)
def test_a_planted_bug_is_found_and_shrunk_to_a_file_that_fails_on_it_alone(harness, suite, run_scenario, tmp_path):
    source = Source(load_profile(harness.name), virtual=True)
    tallies = (suite.search(Search(start, start + 25), source.profile) for start in range(0, 2000, 25))
    sighting = next(tally.sightings[0] for tally in tallies if tally.sightings)
    found = reduce(suite, Reduce(sighting, str(tmp_path), quick=True), source)
    Path(found.scenario).write_text(found.text, "utf-8")
    assert (found.check, len(load(Path(found.scenario)).file.task) <= 3) == (CHECK_OF_CODE[harness.code], True)
    agent = found.result.agent
    assert CHECK_OF_CODE[harness.code] in red(run_scenario(found.scenario, harness.name, agent=agent))
    assert red(run_scenario(found.scenario, agent=agent)) == {}


def test_a_find_that_needs_no_virtual_time_is_a_plain_scenario(tmp_path):
    (tmp_path / "bug.py").write_text(
        "from canary.cli.runplan import main\nfrom canary.runplan.core.agents.replies import ClaudeReader\n"
        "read = ClaudeReader.read\ndef forget(reader, frame):\n"
        "    lines = read(reader, frame)\n    reader.usage = None\n    return lines\n"
        "ClaudeReader.read = forget\nif __name__ == '__main__':\n    main()\n"
    )
    run = canary("sim", "--seeds", "0:8", "--engine", "bug.py", "--json", "r.json", "--junit", "j.xml", cwd=tmp_path)
    found = next(found for found in failures(tmp_path) if found["check"] == "usage-exact")
    assert (run.returncode, load(tmp_path / found["scenario"]).file.sim, found["tasks"]) == (1, None, 1)
    assert ElementTree.parse(tmp_path / "j.xml").find(".//failure") is not None


@pytest.mark.parametrize(
    ("patch", "code", "said"),
    [
        ("from canary.runplan.core.step import Core\nCore._tick = Core._advance = None", 1, "run-settles"),
        (SPINS, 1, "FAIL"),
        ("if __name__ == '__main__': print()", 2, "drives only the core"),
        ("import nothing_like_it", 2, "it cannot be loaded: ModuleNotFoundError"),
        ("from canary.runplan.host import loop", 2, "drives only the core"),
        (SWAPS_THE_HOST, 2, "drives only the core"),
        (f"{SWAPS_THE_HOST}\nfrom canary.runplan.core.step import Core\nCore.unused = 1", 2, "drives only the core"),
    ],
)
def test_a_harness_that_cannot_run_is_never_a_pass(tmp_path, patch, code, said):
    (tmp_path / "bug.py").write_text(patch)
    run = canary("sim", "--seeds", "3", "--engine", "bug.py", cwd=tmp_path)
    assert (run.returncode, said in run.stdout + run.stderr, "Traceback" in run.stderr) == (code, True, False)


@pytest.mark.parametrize(
    "args", [["5:5"], ["9:2"], ["a:b"], ["0:2", "--shard", "3/9"], ["0:2", "--engine", "shell-loop"]]
)
def test_a_search_that_would_prove_nothing_is_refused(tmp_path, args):
    assert canary("sim", "--seeds", *args, cwd=tmp_path).returncode == 2


def test_a_sim_table_skips_on_another_harness_and_is_checked_on_ours(tmp_path):
    assert canary("run", "killed-after-debit", "--engine", "shell-loop", cwd=tmp_path).returncode == 125
    (tmp_path / "s.toml").write_text(
        'version = 1\n[[task]]\nid = "a"\n[sim]\nstops = [{how = "tear", record = "task.don"}]'
    )
    run = canary("run", "s.toml", cwd=tmp_path)
    assert (run.returncode, "s.toml: sim.stops" in run.stderr, "'task.done'" in run.stderr) == (2, True, True)


def test_ctrl_c_keeps_what_was_found(tmp_path):
    args = ["sim", "--seeds", "0:300000", "--engine", "attempt-left-open", "-n", "2", "--json", "r.json"]
    env = {"PATH": str(BIN), "TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "FORCE_COLOR": "1", "TERM": "xterm"}
    with subprocess.Popen([BIN / "canary", *args], cwd=tmp_path, env=env, stdout=subprocess.PIPE) as process:
        seen = b""
        while b"1 kind" not in seen:
            chunk = process.stdout.read1()
            assert chunk
            seen = seen[-20:] + chunk
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=DEADLINE_S)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (process.returncode, report["interrupted"], 0 < report["runs"] < 300000) == (130, True, True)
    assert load(tmp_path / report["failures"][0]["scenario"]).file.sim.stops


# It keeps a count outside the workspace, and exits 1 for no reason in every `nth` run.
MOODY = """for i in $(seq {{ calls }}); do echo go | claude -p >/dev/null 2>&1; done
echo >> COUNT
[ $(($(wc -l < COUNT) % NTH)) != 0 ]"""


@pytest.mark.parametrize(("nth", "word"), [(1, "FAIL"), (2, "FLAKY")])
def test_explore_shrinks_a_failure_of_any_harness_and_gives_the_rate_of_a_flaky_one(tmp_path, nth, word):
    (tmp_path / "count").write_text("\n")  # With the two twins, the first case is an even run.
    script = MOODY.replace("COUNT", str(tmp_path / "count")).replace("NTH", str(nth))
    (tmp_path / "loop.toml").write_text(
        "version = 1\n" + loop_profile(script, 'clock = "real"\n[agent]\nmin_seconds = 0')
    )
    flags = ("--json", "r.json", "-n", "1", "--no-sandbox")
    run = canary("explore", "--engine", "loop.toml", "--seeds", "50", *flags, cwd=tmp_path)
    (found,) = failures(tmp_path)
    assert (run.returncode, found["check"], found["tasks"], found["flaky"]) == (1, "exit-honest", 1, nth == 2)
    assert f"{word} exit-honest" in run.stdout
    assert f"failed {found['failed']} of {found['tries']} runs" in run.stdout
    assert [path.name for path in (tmp_path / ".canary").iterdir() if path.is_dir()] == [found["bundle"].split("/")[-1]]


def test_explore_gives_no_verdict_on_a_harness_that_does_not_start(tmp_path):
    (tmp_path / "loop.toml").write_text("version = 1\n" + loop_profile("echo no licence; exit 3"))
    run = canary("explore", "--engine", "loop.toml", "--seeds", "0:50", "-n", "1", cwd=tmp_path)
    assert (run.returncode, "no licence" in run.stdout) == (125, True)


PATCH = (
    "from canary.runplan.core.records import codec, events\nencode, seen = codec.encode, []\ncodec.encode = lambda r: "
)


@pytest.mark.parametrize(
    ("patch", "seeds", "said"),
    [
        (PATCH + "seen.append(r) or (b'' if len(seen) == 200 else encode(r))", "0:48", "FLAKY"),
        (PATCH + "b'{odd\\n' if type(r) is events.RunResumed else encode(r)", "1", "FAIL"),
        (PATCH + """encode(r).replace(b'"taskId":"t', b'"taskId":"T')""", "1", "FAIL"),
    ],
    ids=["state across runs", "a line that is no record", "a wrong id"],
)
def test_a_harness_that_misbehaves_in_odd_ways_gives_finds_and_no_crash(tmp_path, patch, seeds, said):
    (tmp_path / "bug.py").write_text(patch)
    run = canary("sim", "--seeds", seeds, "--engine", "bug.py", "-n", "1", "--json", "r.json", cwd=tmp_path)
    assert (run.returncode, said in run.stdout) == (1, True), run
    kept = [load(tmp_path / found["scenario"]) for found in failures(tmp_path)]
    assert kept
    assert all(scenario.file.task for scenario in kept)
