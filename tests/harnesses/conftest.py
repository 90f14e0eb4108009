import functools

import pytest
from harnesses.installing import install_harness, provide_node
from harnesses.public_harnesses import HARNESSES


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Installs a harness on first use. Each has its own folder, since several have a command of the same name."""
    node_folder = provide_node(tmp_path_factory.mktemp("node"))
    return functools.cache(lambda name: install_harness(HARNESSES[name], tmp_path_factory.mktemp(name), node_folder))
