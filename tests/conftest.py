import msgspec
import pytest
from hypothesis import settings

from canary.execution.cases import load
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import RunOptions
from canary.spec import Case
from canary.spec.profile_loader import load_profile
from canary.spec.scenario_loader import find_scenarios
from support.browser import chromium, find_chromium, watched_page
from support.project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.register_profile("long", deadline=None, max_examples=2000, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def suite(tmp_path_factory):
    with CaseRunner(tmp_path_factory.mktemp("bundles")) as suite:
        yield suite


@pytest.fixture
def run_scenario(suite, tmp_path):
    """Runs one case. The scenario and the harness are each a name, a path, or the text of a file."""

    def as_target(given, name):
        if "\n" not in str(given):
            return str(given)
        (tmp_path / name).write_text("version = 1\n" + given, encoding="utf-8")
        return str(tmp_path / name)

    def run(scenario, harness="reference", io="pipe", agent="claude", seed=0, **profile_changes):
        profile = load_profile(as_target(harness, "profile.toml"))
        profile = msgspec.structs.replace(profile, file=msgspec.structs.replace(profile.file, **profile_changes))
        (path,) = find_scenarios([as_target(scenario, "story.toml")])
        return suite.run(Case(load(path), profile, io, agent, seed), RunOptions(history=True))

    return run


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    project.stop_runplans()


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip("no Chromium on PATH; name one in CHROMIUM")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser) as page:
        yield page
