"""A case with real processes does not pass through the simulator, in any of the canary's processes."""

from collections import defaultdict

from support.common import canary

# Every interpreter that inherits PYTHONPATH runs this first.
LOG_IMPORTS = """import os, sys

class Logger:
    def find_spec(self, name, path, target=None):
        if name.startswith(("canary.", "pytest")):
            with open(os.environ["IMPORT_LOG"], "a") as log:
                log.write(f"{os.getpid()} {name}\\n")

sys.meta_path.insert(0, Logger())
"""


def importers(tmp_path, scenario):
    """For pytest and each of our modules, the processes that imported it during a run of two cases at once."""
    (tmp_path / "sitecustomize.py").write_text(LOG_IMPORTS)
    env = {"PYTHONPATH": str(tmp_path), "IMPORT_LOG": str(tmp_path / "imports.log")}
    run = canary("run", scenario, "-n", "2", "--html", "r.html", cwd=tmp_path, env=env)
    assert run.returncode == 0, run.stdout + run.stderr
    found = defaultdict(set)
    for line in (tmp_path / "imports.log").read_text().splitlines():
        pid, module = line.split()
        found[module].add(pid)
    return found


def test_an_ordinary_run_does_not_import_the_simulator(tmp_path):
    found = importers(tmp_path, "all-succeed")
    controller = found["canary.cli.options"]
    helpers = found["canary.runner.observer"] - controller
    assert (len(controller), len(helpers)) == (1, 1)
    assert not found["pytest"]
    assert not found["canary.runplan.simulator"]
    assert not found["canary.explain"]


def test_a_scenario_on_virtual_time_does(tmp_path):
    (tmp_path / "virtual.toml").write_text('version = 1\n[[task]]\nid = "a"\n[sim]\n')
    assert importers(tmp_path, "virtual.toml")["canary.runplan.simulator"]
