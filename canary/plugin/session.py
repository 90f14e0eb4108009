"""The plugin at work: scenario files as pytest nodes, and their outcomes gathered on the controller."""

import functools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from canary.cases import cases_of, load
from canary.model.baseline import Baseline, load_baseline
from canary.model.case import Case
from canary.model.errors import EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE, InputError
from canary.model.finding import Result, Unjudged, Verdict
from canary.model.plain import inert
from canary.model.profile import Profile
from canary.model.profile_loader import load_profile
from canary.model.scenario_loader import is_profile, is_scenario, scenarios_under
from canary.report import files, text
from canary.report.summary import Summary
from canary.suite import Outcome, Suite

_TRIES_MAX = 3


class Session:
    def __init__(self, config: pytest.Config, options: dict[str, str]) -> None:
        self.on_case: Callable[[Result | Unjudged], None] = lambda _: None
        self._config = config
        self._options = options
        self._is_worker = hasattr(config, "workerinput")
        self.updates_baseline = bool(config.getoption("canary_update_baseline"))
        self._parent = os.getppid()
        self.suite = Suite(Path(options["out"]), self._controller_lives)

    def _controller_lives(self) -> bool:
        return not self._is_worker or os.getppid() == self._parent

    @functools.cached_property
    def profile(self) -> Profile:
        return load_profile(self._options["engine"])

    @functools.cached_property
    def summary(self) -> Summary:
        return Summary(self.profile.file.name)

    @functools.cached_property
    def baseline(self) -> Baseline | None:
        path = self._options["baseline"]
        if self.updates_baseline and not path:
            raise InputError("there is no baseline to update. Name its file with --baseline.")
        return load_baseline(Path(path), self.profile.file.name, self.updates_baseline) if path else None

    def cases(self, path: Path, engine: str | None = None) -> list[Case]:
        options, profile = self._options, load_profile(engine) if engine else self.profile
        if not options["seed"].isdecimal():
            raise InputError(f"--canary-seed {options['seed']!r} is not a whole number. Give one such as 0.")
        return cases_of(load(path), profile, options["io"].lower(), options["agent"].lower(), int(options["seed"]))

    def refuse_bad_input(self, targets: list[Path]) -> None:
        """Under xdist, a file that fails to collect would not keep the others from running."""
        try:
            self.baseline  # noqa: B018 - loads it
            for target in targets:
                for path in scenarios_under(target) if target.is_dir() else [target] * target.exists():
                    self.cases(path)
        except InputError as error:
            pytest.exit(inert(str(error)), EXIT_BAD_INPUT)

    def collect(self, parent: pytest.Collector, path: Path, surely_ours: bool) -> pytest.Collector | None:
        try:
            wanted = not is_profile(path) if surely_ours else is_scenario(path)
        except InputError:
            wanted = surely_ours
        return ScenarioFile.from_parent(parent, path=path, canary=self) if wanted else None

    def collect_listed(self, parent: pytest.Collector, listed: list[tuple[Any, Any]]) -> Iterator[pytest.Collector]:
        for engine, path in listed:
            nodeid = f"{engine}={path}" if engine else path
            yield ScenarioFile.from_parent(
                parent, path=Path(path).absolute(), nodeid=nodeid, canary=self, engine=engine
            )

    def take(self, encoded: str) -> None:
        outcome, summary = msgspec.json.decode(encoded, type=Outcome), self.summary
        if outcome.result:
            summary.results.append(outcome.result)
            self.on_case(outcome.result)
            return
        if outcome.unjudged:
            if all(outcome.unjudged.message != earlier.message for earlier in summary.unjudged) or summary.results:
                self.on_case(outcome.unjudged)
            summary.unjudged.append(outcome.unjudged)
        summary.bad_input = summary.bad_input or outcome.bad_input
        # An engine that has not started in several cases will not in the next, and each try may cost max_gap_s.
        hopeless = len(summary.unjudged) >= _TRIES_MAX and all(result.isolated is None for result in summary.results)
        if summary.bad_input or hopeless:
            summary.gave_up = True
            for name in ("session", "dsession"):
                if runner := self._config.pluginmanager.get_plugin(name):
                    runner.shouldstop = "the engine cannot be judged"

    def finish(self, session: pytest.Session) -> None:
        self.suite.close()
        if self._is_worker or "summary" not in vars(self):
            return
        summary = self.summary
        gave_up = summary.gave_up
        summary.interrupted = session.exitstatus == pytest.ExitCode.INTERRUPTED and not gave_up
        summary.mended = self.baseline.mended(summary.results) if self.baseline else []
        writes = {"json": files.as_json(summary), "junit": files.as_junit(summary)}
        if self.baseline and self.updates_baseline and not (gave_up or summary.interrupted):
            writes["baseline"], summary.accepted = self.baseline.updated(summary.results).encode(), True
        for name, data in writes.items():
            try:
                if self._options[name]:
                    files.write(Path(self._options[name]), data)
            except InputError as error:
                summary.bad_input = str(error)
        if summary.exit_code in (EXIT_BAD_INPUT, EXIT_CANNOT_JUDGE) and (summary.unjudged or summary.bad_input):
            session.exitstatus = summary.exit_code


class ScenarioFile(pytest.File):
    def __init__(self, *, canary: Session, engine: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._canary = canary
        self._engine = engine

    def collect(self) -> Iterator[pytest.Item]:
        try:
            cases = self._canary.cases(self.path, self._engine)
        except InputError as error:
            raise self.CollectError(inert(str(error))) from None
        for case in cases:
            yield CaseItem.from_parent(self, name=f"{case.io}-{case.agent}", case=case, canary=self._canary)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, canary: Session, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._case = case
        self._canary = canary
        self.canary_outcome: str | None = None
        self.extra_keyword_matches.update(case.scenario.file.tags)

    def runtest(self) -> None:
        outcome = self._canary.suite.run(self._case)
        if outcome.result and self._canary.baseline:
            outcome = Outcome(self._canary.baseline.mark(outcome.result))
        self.canary_outcome = msgspec.json.encode(outcome).decode()
        if outcome.unjudged:
            pytest.fail("\n".join(["no verdict:", *text.explain_unjudged(outcome.unjudged)]), pytrace=False)
        if outcome.result is None:
            pytest.fail(inert(outcome.bad_input or ""), pytrace=False)
        if outcome.result.verdict.red and (self._canary.updates_baseline or not outcome.result.is_new):
            pytest.xfail("in the baseline")
        if outcome.result.verdict.red:
            pytest.fail("\n".join(text.explain(outcome.result)), pytrace=False)
        if outcome.result.verdict is Verdict.SKIP:
            pytest.skip(outcome.result.checks[0].message)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"{self._case.scenario.name} [{self._case.io}, {self._case.agent}]"
