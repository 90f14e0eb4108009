"""What `sim` or `explore` found: its words, its JSON and its exit code."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from canary.errors import EXIT_CANNOT_JUDGE, EXIT_FINDINGS, EXIT_INTERRUPTED
from canary.findings.finding import findings_in
from canary.findings.result import CheckResult, Result, Severity, Verdict
from canary.findings.search import Breach, Find, Tally, breaches_in
from canary.history.timeline import Timeline
from canary.report import text
from canary.report.summary import Summary
from canary.text.plain import count_of, inert

_DIGEST_CHARS = 16


@dataclass
class SearchReport:
    harness: str
    virtual: bool
    paths: dict[str, list[str]]  # All that there is to reach.
    fail_on: Severity | None = None
    tally: Tally = field(default_factory=Tally)
    finds: list[Find] = field(default_factory=list)
    timelines: dict[str, Timeline | None] = field(default_factory=dict)
    seconds: float = 0.0
    interrupted: bool = False
    cut_short: str | None = None
    notes: list[str] = field(default_factory=list)

    def add(self, find: Find, timeline: Timeline | None) -> None:
        self.finds = sorted([*self.finds, find], key=lambda one: (one.seed, one.breach))
        self.timelines[find.scenario] = timeline

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return EXIT_INTERRUPTED
        if any(find.fails_gate for find in self.finds):
            return EXIT_FINDINGS
        return EXIT_CANNOT_JUDGE if self.cut_short or self.tally.unjudged or not self.tally.runs else 0

    @property
    def seeds(self) -> str:
        return ", ".join(f"{start}:{stop}" for start, stop in self.tally.seeds) or "none"

    @property
    def reached(self) -> dict[str, dict[str, int]]:
        """In how many runs each path was taken."""
        counts = self.tally.reached
        return {
            group: {name: counts.get(f"{group}/{name}", 0) for name in names} for group, names in self.paths.items()
        }

    def headline(self) -> str:
        tally, new = self.tally, sum(not find.known for find in self.finds)
        counts = [f"{tally.runs} runs in {self.seconds:.1f} s", kinds(new)]
        others = {
            "more runs of variations": tally.mixes,
            "known": len(self.finds) - new,
            "skipped": tally.skipped,
            "not judged": tally.unjudged_runs,
        }
        return f"{self.harness}: " + ", ".join(counts + [f"{count} {name}" for name, count in others.items() if count])

    def lines(self) -> list[str]:
        lines = [line for find in self.finds for line in _lines_of(find)]
        if self.tally.unjudged:
            lines += ["NO VERDICT", *(f"     {line}" for line in text.why_unjudged(self.tally.unjudged))]
        for group, counts in self.reached.items():
            missed = [name for name, count in counts.items() if not count]
            but = f"; not {', '.join(missed)}" if missed else ""
            lines.append(f"reached {len(counts) - len(missed)} of {len(counts)} {group}{but}")
        digest = f"; digest {self.tally.digest[:_DIGEST_CHARS]}" if self.virtual else ""
        lines.append(f"seeds: {self.seeds}{digest}")
        lines += [self.headline(), *(self.cut_short or "").splitlines(), *self.notes]
        if self.tally.enforced:
            lines.append(text.enforcement(self.tally.enforced))
        tolerated = [find for find in self.finds if find.tolerated and not find.known]
        lines += text.tolerance(len(tolerated), "finding", self.fail_on)
        if self.interrupted:
            lines.append("Interrupted: the other seeds did not run.")
        return [inert(line) for line in lines]

    def as_table(self) -> dict[str, object]:
        failures = [
            {
                **{name: getattr(find, name) for name in Find.__struct_fields__ if name not in ("text", "result")},
                "bundle": find.result.bundle,
                "repeat": find.result.repeat,
            }
            for find in self.finds
        ]
        return {
            "version": 1,
            "engine": self.harness,
            "seeds": self.tally.seeds,
            "runs": self.tally.runs,
            "runs_of_variations": self.tally.mixes,
            "skipped": self.tally.skipped,
            "unjudged": self.tally.unjudged_runs,
            "digest": self.tally.digest if self.virtual else None,
            "interrupted": self.interrupted,
            "cut_short": self.cut_short,
            "reached": self.reached,
            "fail_on": self.fail_on,
            "enforced": self.tally.enforced,
            "notes": self.notes,
            "findings": findings_in([alone(find) for find in self.finds]),
            "failures": failures,
        }

    def as_summary(self) -> Summary:
        """For the reports that list cases: each find is one, and the seeds that passed are one more."""
        summary = Summary(self.harness, interrupted=self.interrupted, cut_short=self.cut_short, fail_on=self.fail_on)
        if self.tally.unjudged:
            summary.unjudged.append(self.tally.unjudged)
        for find in self.finds:
            summary.add(alone(find), self.timelines[find.scenario])
        if self.tally.runs and not self.tally.sightings:
            passed = CheckResult(check="seeds", verdict=Verdict.PASS, message=f"all {self.tally.runs} runs passed")
            io = "virtual" if self.virtual else "real"
            whole = Result(scenario=f"seeds {self.seeds}", io=io, agent="any", verdict=Verdict.PASS, checks=[passed])
            box = self.tally.enforced
            whole = replace(whole, isolated=box is None or box.network, enforced=box)
            summary.add(replace(whole, harness=self.harness, seconds=self.seconds))
        return summary


def kinds(count: int) -> str:
    return f"{count_of(count, 'kind')} of failure"


def describe(find: Find) -> str:
    rate = f", failed {find.failed} of {find.tries} runs" if find.tries > 1 else ""
    return f"{find.check}: seed {find.seed}{text.and_more(find.count)}; {count_of(find.tasks, 'task')}{rate}"


def _lines_of(find: Find) -> list[str]:
    if find.known:
        word, details = "known", [f"{find.message} {text.tag(find)}"]
    elif find.tolerated:
        word, details = "tolerated", text.violations(alone(find))
    else:
        word, details = "FLAKY" if find.flaky else "FAIL", text.violations(alone(find))
    return [f"{word} {describe(find)}", *(f"     {line}" for line in [*details, f"scenario: {find.scenario}"]), ""]


def alone(find: Find) -> Result:
    """Its case, without the other violations that the same scenario shows: each of those is a find of its own."""
    result, breaches = find.result, breaches_in(find.result.checks)
    (found,) = breaches[find.breach].violations
    checks = []
    for checked in result.checks:
        followers = [one for one in checked.violations if one.follows == found.defect]
        own = [one for one in followers if Breach(checked.check, one.code) not in breaches]
        own += [found] if checked.check == find.check else []
        if not checked.verdict.red:
            checks.append(checked)
        elif own:
            kept = replace(CheckResult.of(checked.check, checked.promise, own), follows=checked.follows)
            checks.append(_marked_as(find, kept))
    return replace(result, checks=checks)


def _marked_as(find: Find, checked: CheckResult) -> CheckResult:
    return checked.with_violations(
        [replace(one, known=find.known, tolerated=find.tolerated) for one in checked.violations]
    )
