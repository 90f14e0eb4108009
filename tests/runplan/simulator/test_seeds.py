"""A seed is a run: the same one everywhere, and one that real processes would have too."""

import hashlib
import json
import tomllib

import msgspec
import pytest
from msgspec.structs import replace

from canary.agents import task_scripts
from canary.errors import InputError
from canary.execution.cases import cases_of, load
from canary.findings.search import Tally
from canary.history.records import records_of, texts_of
from canary.runplan.simulator import shell
from canary.runplan.simulator.generate import generate, simulated_case
from canary.runplan.simulator.shrink import simpler_than
from canary.runplan.simulator.simulation import search, simulate
from canary.spec import Sim
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from canary.text.toml_text import document
from support.common import canary

REFERENCE = load_profile("reference")


def shape(seed):
    """All of a run but its words."""
    history = simulate(simulated_case(seed, REFERENCE)).world.history
    records = [(r["kind"], r["ts"], r.get("attemptId")) for r in records_of(texts_of(history.seen.last_snapshot))]
    return records, [(call.task_id, call.started, call.ended, call.outcome) for call in history.calls]


def test_the_digest_is_the_same_in_any_process_with_any_hash_seed_and_any_number_of_workers(tmp_path):
    reports = []
    for hash_seed, workers in (("1", "1"), ("2", "3")):
        args = ("sim", "--seeds", "0:60", "-n", workers, "--json", "r.json")
        assert canary(*args, cwd=tmp_path, env={"PYTHONHASHSEED": hash_seed}).returncode == 0
        reports.append(json.loads((tmp_path / "r.json").read_text()))
    assert reports[0] == reports[1]
    assert (reports[0]["version"], reports[0]["runs"], reports[0]["failures"]) == (1, 60, [])
    halves = Tally()
    for seeds in (range(35, 60), range(35)):
        halves.add(search(REFERENCE, seeds))
    assert (halves.digest, halves.seeds) == (reports[0]["digest"], [(0, 60)])
    assert search(REFERENCE, range(1)).digest != search(REFERENCE, range(1, 2)).digest


def test_a_seed_gives_the_scenario_that_it_has_always_given():
    """If this fails, the generator or a scenario in its list has changed, and with it the meaning of every seed."""
    text = "".join(document(replace(generate(seed).file, version=1)) for seed in range(1000))
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "dd0af1f97738cd48"


def test_other_prose_changes_nothing_but_prose(monkeypatch):
    class Upgraded:
        def seed_instance(self, _):
            pass

        def sentence(self, nb_words):
            return "Ganz andere, viel längere Worte. " * nb_words

    before, digest = [shape(seed) for seed in range(60)], search(REFERENCE, range(5)).digest
    monkeypatch.setattr(task_scripts, "_faker", lambda _: Upgraded())
    assert [shape(seed) for seed in range(60)] == before
    assert search(REFERENCE, range(5)).digest != digest


def test_every_kind_class_and_rung_is_reached_and_nothing_fails(tmp_path):
    assert canary("sim", "--seeds", "0:1000", "--json", "r.json", cwd=tmp_path).returncode == 0
    reached = json.loads((tmp_path / "r.json").read_text())["reached"]
    assert [name for group in reached.values() for name, count in group.items() if not count] == []
    assert (len(reached["classes"]), len(reached["rungs"]), len(reached["kinds"]) > 30) == (19, 3, True)


def test_a_generated_scenario_is_a_file_that_loads_as_itself(tmp_path):
    for seed in range(150):
        file = generate(seed).file
        (tmp_path / "s.toml").write_text(document(file), encoding="utf-8")
        assert load(tmp_path / "s.toml").file == file


def test_whatever_the_shrinker_tries_is_smaller_and_true_to_its_expectations():
    for seed in range(12):
        case = simulated_case(seed, REFERENCE)
        candidates = list(simpler_than(case.scenario.file))
        assert candidates
        for file in candidates:
            assert file != case.scenario.file
            assert msgspec.convert(tomllib.loads(document(file)), type(file)) == file
            assert simulate(case.playing(file)).breaches == {}, document(file)


@pytest.mark.parametrize("path", find_scenarios([]), ids=lambda path: path.stem)
def test_the_catalogue_passes_on_virtual_time_too(path):
    scenario = load(path)
    if any(server.kind == "probe" for server in scenario.file.mcp.values()):
        pytest.skip("the probe is a real program")
    if scenario.file.assertions or scenario.file.act:
        pytest.skip("it takes real processes")
    cases = cases_of(scenario, REFERENCE, "pipe", "both", 0)
    assert cases
    for case in cases:
        assert simulate(case.playing(replace(scenario.file, sim=scenario.file.sim or Sim()))).breaches == {}


@pytest.mark.parametrize(
    "line", ["make test", "cat a | wc", "test -s $X", "grep -q 'a.*' f", "echo 'open", "true && false"]
)
def test_the_virtual_shell_refuses_what_it_does_not_know(line):
    with pytest.raises(InputError, match="the simulator cannot run"):
        shell.run(line, {"f": "a"})
