"""`canary run` as a pytest run, shielded from the pytest settings and plugins of whoever calls it."""

import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import Any

import psutil
import pytest

from canary.cases import cases_of, load
from canary.model.baseline import load_baseline
from canary.model.errors import EXIT_CANNOT_JUDGE, InputError
from canary.model.profile import Profile
from canary.report import files
from canary.report.summary import Summary
from canary.report.terminal import TerminalReport

_WORKERS_MAX = 16
_CASES_PER_WORKER_MIN = 4  # A worker takes about as long to start as two cases take to run.


class _Bridge:
    """Connects the plugin's session to our terminal report."""

    def __init__(self, report: TerminalReport, summary: Summary) -> None:
        self.report = report
        self.summary = summary
        self.crashes: list[str] = []

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        from canary.plugin import session_of

        canary = session_of(session.config)
        canary.summary, canary.on_case = self.summary, self.report.case

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        if report.failed and not hasattr(report, "canary_outcome"):
            self.crashes.append(report.longreprtext)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self.pytest_runtest_logreport(report)

    def pytest_internalerror(self, excrepr: object) -> bool:
        self.crashes.append(str(excrepr))
        return True

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        """A signal sent to our pid alone has not reached the workers, which would finish their cases first."""
        if excinfo.type is KeyboardInterrupt:
            for child in psutil.Process().children():
                with contextlib.suppress(psutil.Error):
                    child.send_signal(signal.SIGINT)


def grade(profile: Profile, paths: list[Path], options: dict[str, Any], workers: int | None, verbose: bool) -> int:
    engine, update = profile.file.name, options.pop("update_baseline")
    cases = sum(len(cases_of(load(path), profile, options["io"], options["agent"], 0)) for path in paths)
    if options["baseline"]:
        load_baseline(options["baseline"], engine, may_be_new=update)
    elif update:
        raise InputError("--update-baseline needs --baseline FILE. Name the file.")
    if options["out"].exists() and not options["out"].is_dir():
        raise InputError(f"{options['out']}: not a folder. Choose another --out.")
    for name in ("json", "junit"):  # Find out now that it cannot be written, and leave no stale report if we die.
        if options[name]:
            _refuse_input_as_report(options[name], [*paths, Path(options["engine"]), Path(options["baseline"] or "-")])
            files.write(options[name], b"")
    args = [f"--canary-{name}={value}" for name, value in options.items() if value is not None]
    args += [f"--canary-scenario={path}" for path in paths] + ["--canary-update-baseline"] * update
    title = f"Grading {engine} on {cases} case{'s' * (cases != 1)}"
    summary, report = Summary(engine), TerminalReport(title, cases, "verbose" if verbose else "normal")
    return run_pytest(args, cases, workers, report, summary) or summary.exit_code


def run_pytest(own_args: list[str], cases: int, workers: int | None, report: TerminalReport, summary: Summary) -> int:
    """Fills in `summary`. Returns an exit code if we ourselves crashed, and 0 otherwise."""
    if workers is None:  # A case waits about as long as it computes.
        workers = min(2 * (os.cpu_count() or 1), _WORKERS_MAX, cases // _CASES_PER_WORKER_MIN)
    workers = min(workers, cases)

    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    args = ["-c", os.devnull, "--noconftest", "--assert=plain", "--capture=no", "-p", "canary.plugin"]
    args += [f"-pno:{name}" for name in ("terminal", "cacheprovider", "faulthandler")]
    args += ["-p", "xdist.plugin", f"-n{workers}", "--maxschedchunk=1", "--max-worker-restart=0"] if workers > 1 else []

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    bridge = _Bridge(report, summary)
    try:
        pytest.main(args + own_args, [bridge])
    except KeyboardInterrupt:
        summary.interrupted = True
    finally:
        bridge.report.close(summary)
    if summary.bad_input:
        raise InputError(summary.bad_input)
    if not summary.interrupted and (
        bridge.crashes or (len(summary.results) + len(summary.unjudged) < cases and not summary.gave_up)
    ):
        print("canary: not every case ran, through a fault of our own.", *bridge.crashes[:1], sep="\n", file=sys.stderr)
        return EXIT_CANNOT_JUDGE
    return 0


def _refuse_input_as_report(report: Path, inputs: list[Path]) -> None:
    """`--json a.toml b.toml` is easily typed by someone who takes `--json` for a switch."""
    if report.suffix.lower() == ".toml" or any(report.resolve() == path.resolve() for path in inputs):
        raise InputError(f"{report}: a report would overwrite this file. Name another, such as report.json.")
