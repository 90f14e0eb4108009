import pytest

from canary.execution.cases import open_stubs
from support.plans_page import SCENARIO, Scene


@pytest.fixture
def scene(project, page, tmp_path):
    (tmp_path / "story.toml").write_text(SCENARIO)
    with open_stubs(str(tmp_path / "story.toml"), "tasks", "STATUS: done", None) as stubs:
        yield Scene(project, stubs, page)
