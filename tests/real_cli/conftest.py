"""The real `claude` and `codex`, freshly installed, with no network, no key of anyone's and an empty HOME."""

import os
import shutil
from pathlib import Path

import pytest

from canary.runner.processes.isolation import enter_loopback_only

CODEX_CONFIG = """model_provider = "mock"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false }}

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 2
"""
QUIET = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_TELEMETRY",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_AUTOUPDATER",
)


@pytest.fixture(scope="session")
def real_path():
    if "REAL_CLI_BIN" not in os.environ:
        pytest.fail("run these through `tox -e real-cli`, which installs the CLIs")
    enter_loopback_only()  # Raises where it cannot: the real CLIs never run with a network.
    return f"{os.environ['REAL_CLI_BIN']}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"


@pytest.fixture
def real_env(real_path, tmp_path):
    """Gives the whole environment for a CLI that talks to the mock at `url`."""

    def make(url):
        (tmp_path / "home/.codex").mkdir(parents=True, exist_ok=True)
        (tmp_path / "home/.codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "MOCK_API_KEY"), "dummy-key-for-the-mock")
        places = {"PATH": real_path, "HOME": str(tmp_path / "home"), "ANTHROPIC_BASE_URL": url}
        return {**keys, **places, **dict.fromkeys(QUIET, "1"), "CLAUDE_CODE_MAX_RETRIES": "2"}

    return make
