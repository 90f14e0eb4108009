"""The pytest plugin: each scenario file that pytest is pointed at becomes its cases.

It is loaded by every pytest run where the package is installed, so until it meets a TOML file it imports only the
names of the personas.
"""

import contextlib
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from canary.agents.personas import PERSONAS, one_of

if TYPE_CHECKING:
    from canary.plugin.state import PluginState
    from canary.runner.stubs.standalone import StandaloneStubs

OPTIONS = {
    "engine": ("reference", "profile file, or the name of a bundled harness"),
    "io": ("both", "pty, pipe or both"),
    "agent": ("auto", one_of([*PERSONAS, "both"])),
    "seed": ("0", "seed of the planted tokens and the prose"),
    "out": (".canary", "folder for the bundles of red cases"),
    "json": ("", "write a JSON report to this file"),
    "junit": ("", "write a JUnit report to this file"),
    "sarif": ("", "write a SARIF report to this file"),
    "html": ("", "write a page that shows why each case failed"),
    "baseline": ("", "findings listed in this file are expected failures"),
    "fail_on": ("", "high, medium or advice: less severe findings are expected failures; it wins over the profile's"),
}

_STATE: pytest.StashKey["PluginState"] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("canary", "harness-canary scenarios")
    for name, (default, meaning) in OPTIONS.items():
        group.addoption(f"--canary-{name.replace('_', '-')}", help=f"{meaning} (default: {default or 'none'})")
        parser.addini(f"canary_{name}", meaning, default=default)
    group.addoption("--canary-update-baseline", action="store_true", help="write this run's findings to the baseline")
    group.addoption("--canary-no-sandbox", action="store_true", help="let the harness change any file of yours")


@pytest.fixture
def canary_stubs() -> Iterator[Callable[..., "StandaloneStubs"]]:
    """`canary_stubs(scenario)` gives stub agents that follow it, with `env`, `calls`, `wait_for_hold` and `release`."""
    from canary.execution.cases import open_stubs

    with contextlib.ExitStack() as stack:

        def start(
            scenario: str | Path, *, work: Literal["tasks", "iterations"] = "iterations", says_done: str | None = None
        ) -> "StandaloneStubs":
            return stack.enter_context(open_stubs(str(scenario), work, says_done, hold_s=None))

        yield start


def state_of(config: pytest.Config) -> "PluginState":
    if _STATE not in config.stash:
        from canary.plugin.state import PluginState

        config.stash[_STATE] = PluginState(config, {name: _option(config, name) for name in OPTIONS}, _targets(config))
    return config.stash[_STATE]


def _option(config: pytest.Config, name: str) -> str:
    """A path in the settings file is taken from that file's folder, as pytest's own are."""
    if (given := config.getoption(f"canary_{name}")) is not None:
        return str(given)
    value = str(config.getini(f"canary_{name}"))
    is_path = name in ("out", "json", "junit", "html", "sarif", "baseline") or (config.rootpath / value).is_file()
    return str(config.rootpath / value) if value and is_path else value


def _targets(config: pytest.Config) -> list[Path]:
    """The paths that pytest was pointed at. A bare `pytest` points at nothing, and so runs no scenario."""
    if config.args_source is pytest.Config.ArgsSource.INVOCATION_DIR:
        return []
    return [Path(config.invocation_params.dir, arg.partition("::")[0]).resolve() for arg in config.args]


def _is_ours(config: pytest.Config, target: Path) -> bool:
    """Whether every TOML file here is meant as a scenario, so that a broken one is an error and not passed over."""
    inside = target.relative_to(config.rootpath) if target.is_relative_to(config.rootpath) else target
    return "scenarios" in (target.name, *inside.parts) if target.is_dir() else target.suffix.lower() == ".toml"


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    config = session.config
    targets = [target for target in _targets(config) if _is_ours(config, target)]
    if targets and not hasattr(config, "workerinput"):
        state_of(config).refuse_bad_input(targets)


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix.lower() != ".toml":
        return None
    config = parent.config
    if not (targets := [target for target in _targets(config) if file_path.resolve().is_relative_to(target)]):
        return None
    return state_of(config).collect(parent, file_path, any(_is_ours(config, target) for target in targets))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if call.when == "call" and (outcome := getattr(item, "canary_outcome", None)):
        vars(report)["canary_outcome"] = outcome  # As text, which xdist carries from a worker to the controller.
        vars(report)["canary_bundles"] = vars(item).pop("canary_bundles", "")
    return report


class _Listener:
    """pytest gives `pytest_runtest_logreport` no config."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config

    def pytest_runtest_logreport(self, report: Any) -> None:
        if outcome := getattr(report, "canary_outcome", None):
            state_of(self._config).take(outcome, report.canary_bundles)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        if _STATE in self._config.stash:
            self._config.stash[_STATE].configure_worker(node)


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # Only the controller reports.
        config.pluginmanager.register(_Listener(config))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if _STATE in session.config.stash:
        session.config.stash[_STATE].finish(session)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if _STATE in config.stash and (lines := config.stash[_STATE].closing):
        terminalreporter.section("canary")
        terminalreporter.line("\n".join(lines))
