"""Simulates and judges: one case, or a range of seeds. It runs in a process whose harness may have been patched."""

import hashlib
import signal
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, NoReturn, get_args

import msgspec

from canary.checks import CHECKS, judge
from canary.findings.result import CheckResult, Verdict
from canary.findings.search import Breach, Sighting, Tally, breaches_in
from canary.history import History
from canary.history.records import texts_of
from canary.runplan.core.records import events as ev
from canary.runplan.simulator.generate import simulated_case
from canary.runplan.simulator.invariants import judge_invariants, records_in
from canary.runplan.simulator.world import Spinning, World
from canary.spec import Case, Profile

PATHS = {
    "kinds": sorted(ev.KINDS.values()),
    "classes": sorted(get_args(ev.FailureClass)),
    "rungs": ["quarantine", "rebind", "retry"],
}

# A run takes some hundredths of a second, so a core that needs this much is in an endless loop.
_CPU_S_MIN, _CPU_S_PER_TASK = 3.0, 0.2


class SimulatedRun(NamedTuple):
    world: World
    check_results: list[CheckResult]

    @property
    def breaches(self) -> dict[Breach, CheckResult]:
        return breaches_in(self.check_results)


def simulate(case: Case) -> SimulatedRun:
    world = World(case)
    signal.signal(signal.SIGVTALRM, _spinning)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_S_MIN + _CPU_S_PER_TASK * len(world.history.tasks))
    try:
        history = world.run()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return SimulatedRun(world, judge_simulated(history))


def _spinning(*_: object) -> NoReturn:
    raise Spinning


def judge_simulated(history: History) -> list[CheckResult]:
    """A person's no, or a stop, may come before any agent. The invariants judge such a run alone."""
    if history.task_calls:
        check_results = judge(history)
    else:
        check_results = [CheckResult(check=name, verdict=Verdict.SKIP, message="no agent ran") for name in CHECKS]
    invariants = judge_invariants(history, check_results)
    # The invariant reads from the journal what the check sees from outside, and it knows waves and decisions too.
    order_kept = next(one for one in invariants if one.check == "order-kept")
    if order_kept.verdict is Verdict.FAIL:
        check_results = [_as_following(order_kept, one) for one in check_results]
    return check_results + invariants


def _as_following(order_kept: CheckResult, result: CheckResult) -> CheckResult:
    follows = result.check == "order-followed" and result.verdict.red
    return result.following(order_kept) if follows else result


def search(profile: Profile, seeds: range) -> Tally:
    tally, digest, reached = Tally(), 0, Counter[str]()
    for seed in seeds:
        try:
            run = simulate(simulated_case(seed, profile))
        except Exception as error:
            error.add_note(f"This was seed {seed}.")
            raise
        digest += _hash(seed, run.world.history)
        reached.update(set(_paths(run.world.history)))
        for breach, checked in run.breaches.items():
            tally.saw(Sighting(breach, seed, checked.message))
        tally.runs += 1
    tally.digest, tally.reached = f"{digest % 2**256:064x}", dict(reached)
    tally.seeds = [(seeds.start, seeds.start + tally.runs)]
    return tally


def _hash(seed: int, history: History) -> int:
    """Without the profile, which may name paths of this machine."""
    encoded = msgspec.json.encode([seed, msgspec.structs.replace(history, profile=None)])
    return int.from_bytes(hashlib.sha256(encoded).digest())


def _paths(history: History) -> Iterator[str]:
    records = records_in("".join(texts_of(history.seen.last_snapshot)))
    yield from (f"kinds/{ev.KINDS[kind]}" for kind in set(map(type, records)))
    for record in records:
        if type(record) is ev.TaskQuarantined:
            yield f"classes/{record.failure_class}"
        elif type(record) is ev.FixRung:
            yield f"rungs/{record.action}"
