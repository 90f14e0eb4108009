import pytest

from canary.execution.cases import open_stubs
from support.browser import chromium, find_chromium, watched_page
from support.plans_page import SCENARIO, Scene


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


@pytest.fixture
def scene(project, page, tmp_path):
    (tmp_path / "story.toml").write_text(SCENARIO)
    with open_stubs(str(tmp_path / "story.toml"), "tasks", "STATUS: done", None) as stubs:
        yield Scene(project, stubs, page)
