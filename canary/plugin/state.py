"""The plugin at work: scenario files as pytest nodes, and their outcomes collected on the controller."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from canary.errors import EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE, InputError, nearest
from canary.execution.cases import cases_of, load, require_choice
from canary.execution.commands.collector import ResultCollector
from canary.execution.jobs import Reply
from canary.execution.one_case.case_runner import CaseRunner
from canary.execution.one_case.outcome import CaseOutcome, RunOptions
from canary.execution.remote import worker
from canary.execution.remote.controller import stop_early
from canary.findings.gate import fail_on_of
from canary.findings.result import Result, Severity, Verdict
from canary.report import text
from canary.spec import Case, Profile
from canary.spec.profile_loader import load_profile_to_run
from canary.spec.scenario_loader import is_profile, is_scenario, scenarios_at
from canary.spec.scenario_names import distinct_names
from canary.text.plain import inert


class PluginState:
    def __init__(self, config: pytest.Config, options: dict[str, str], targets: list[Path]) -> None:
        self._targets = targets
        self._config = config
        self._options = options
        self._is_worker = hasattr(config, "workerinput")
        self._parent = os.getppid()
        self._out = Path(options["out"])
        self.transfer = worker.BundleTransfer(config, self._out)
        self.runner = CaseRunner(self.transfer.out, self._controller_lives)
        self.options = RunOptions(timeline=bool(options["html"]))
        self.closing: list[str] = []

    def _controller_lives(self) -> bool:
        return not self._is_worker or self.transfer.is_remote or os.getppid() == self._parent

    @functools.cached_property
    def profile(self) -> Profile:
        return load_profile_to_run(self._options["engine"], bool(self._config.getoption("canary_no_sandbox")))

    @functools.cached_property
    def collector(self) -> ResultCollector:
        baseline, updates = self._options["baseline"], bool(self._config.getoption("canary_update_baseline"))
        flag = self._options["fail_on"].strip().lower()
        if flag and flag not in list(Severity):
            raise InputError(f"--canary-fail-on {flag!r} is not a severity. {nearest(flag, map(str, Severity))}")
        fail_on = fail_on_of(flag, self.profile)
        return ResultCollector(self.profile.file.name, Path(baseline) if baseline else None, updates, fail_on)

    @functools.cached_property
    def _names(self) -> dict[Path, str]:
        paths: list[Path] = []
        for target in self._targets:
            with contextlib.suppress(InputError):  # A file that cannot be read is reported when it is collected.
                paths += [path for path in scenarios_at(target) if path.suffix.lower() == ".toml" and is_scenario(path)]
        return distinct_names(paths)

    def cases(self, path: Path) -> list[Case]:
        options, profile = self._options, self.profile
        if not options["seed"].isdecimal():
            raise InputError(f"--canary-seed {options['seed']!r} is not a whole number. Give one such as 0.")
        require_choice(options["io"].lower(), ["pty", "pipe", "both"], "I/O")  # Each case is an item, known beforehand.
        name = self._names.get(path.parent.resolve() / path.name, path.stem)
        scenario = msgspec.structs.replace(load(path), name=name)
        return cases_of(scenario, profile, options["io"].lower(), options["agent"].lower(), int(options["seed"]))

    def refuse_bad_input(self, targets: list[Path]) -> None:
        """Under xdist, a file that fails to collect would not keep the others from running."""
        try:
            self.collector  # noqa: B018 - loads the baseline
            for target in filter(Path.exists, targets):  # pytest itself reports one that is missing.
                for path in scenarios_at(target):
                    self.cases(path)
        except InputError as error:
            pytest.exit(inert(str(error)), EXIT_BAD_INPUT)

    def collect(self, parent: pytest.Collector, path: Path, surely_ours: bool) -> pytest.Collector | None:
        try:
            wanted = not is_profile(path) if surely_ours else is_scenario(path)
        except InputError:
            wanted = surely_ours
        return ScenarioNode.from_parent(parent, path=path, canary=self) if wanted else None

    def configure_worker(self, node: Any) -> None:
        worker.configure_worker(node, self._out)

    def take(self, encoded: str, packed: str) -> None:
        reply = worker.unpack(Reply(msgspec.json.decode(encoded, type=CaseOutcome)), packed, self._out)
        assert reply.outcome
        if not self.collector.take(reply.outcome):
            stop_early(self._config)

    def finish(self, session: pytest.Session) -> None:
        self.runner.close()
        self.transfer.close()
        if self._is_worker or "collector" not in vars(self):
            return
        summary = self.collector.summary
        summary.interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED and not summary.gave_up
        kinds = ("json", "junit", "html", "sarif")
        self.collector.finish({kind: Path(name) for kind in kinds if (name := self._options[kind])})
        if summary.exit_code in (EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE) and (summary.unjudged or summary.bad_input):
            session.exitstatus = summary.exit_code
        elif summary.unwritten and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = EXIT_BAD_INPUT
        self.closing = [
            inert(line) for line in [*text.recap(summary.ordered), *text.remarks(summary), *summary.unwritten]
        ]


class ScenarioNode(pytest.File):
    def __init__(self, *, canary: PluginState, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._canary = canary

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = self._canary.cases(self.path)
        except InputError as error:
            raise self.CollectError(inert(str(error))) from None
        for case in cases:
            yield CaseItem.from_parent(self, name=f"{case.io}-{case.agent}", case=case, canary=self._canary)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, canary: PluginState, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._case = case
        self._canary = canary
        self.canary_outcome: str | None = None
        self.extra_keyword_matches.update(case.scenario.file.tags)

    def runtest(self) -> None:
        canary, transfer = self._canary, self._canary.transfer
        encoded = transfer.with_controller_paths(msgspec.json.encode(canary.runner.run(self._case, canary.options)))
        self.canary_outcome, self.canary_bundles = encoded.decode(), transfer.pack()
        outcome = canary.collector.marked(msgspec.json.decode(encoded, type=CaseOutcome))
        if outcome.unjudged:
            pytest.fail("\n".join(["no verdict:", *text.explain_unjudged(outcome.unjudged)]), pytrace=False)
        if outcome.result is None:
            pytest.fail(inert(outcome.bad_input or ""), pytrace=False)
        self._conclude(outcome.result)

    def _conclude(self, result: Result) -> None:
        if result.verdict is Verdict.PASS:
            return
        if result.verdict is Verdict.SKIP:
            pytest.skip(inert(result.skip_reason or ""))
        collector = self._canary.collector
        # An update takes every finding into the baseline, but for a fault of the profile.
        fails = result.has_profile_fault if collector.updates_baseline else result.fails_gate
        if fails:
            pytest.fail("\n".join(text.explain(result)), pytrace=False)
        if result.is_tolerated and not collector.updates_baseline:
            pytest.xfail(f"below fail_on = {collector.gate.fail_on}")
        pytest.xfail("in the baseline")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._case.scenario.name} [{self._case.io}, {self._case.agent}]"
