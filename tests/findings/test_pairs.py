"""Two planted defects in one pocket harness are two findings, and with one of them mended, the other is left.

The pairs are taken in a fixed order. `./tox -e sound` sets PAIRS, to try many more of them.
"""

import ast
import functools
import hashlib
import itertools
import os
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from canary.execution.cases import load
from canary.execution.one_case.outcome import RunOptions
from canary.findings.finding import new_roots
from canary.spec import Case
from canary.spec.broken import broken_harnesses
from canary.spec.profile_loader import load_profile
from canary.spec.scenario import VARIATION_PREFIX
from canary.spec.scenario_loader import find_scenarios

PAIRS = int(os.environ.get("PAIRS", "4"))
SOUND = ("pocket-loop", "pocket-tasks")
AT_ONCE = 6
NOT_TOLD_APART = tomllib.loads(Path(__file__).with_name("pairs_not_told_apart.toml").read_text())


def methods_of(harness):
    classes = (node for node in ast.parse(harness.path.read_bytes()).body if isinstance(node, ast.ClassDef))
    (fault,) = (node for node in classes if node.name == harness.class_name)
    return {node.name for node in fault.body if isinstance(node, ast.FunctionDef)}


def all_pairs():
    """Of two faults that override the same method, only one would be there."""
    pairs = []
    for sound in SOUND:
        with_a_file = (one for one in broken_harnesses().values() if not one.scenario.startswith(VARIATION_PREFIX))
        methods = {harness: methods_of(harness) for harness in with_a_file if harness.sound == sound}
        pairs += [pair for pair in itertools.combinations(methods, 2) if not methods[pair[0]] & methods[pair[1]]]
    return sorted(pairs, key=lambda pair: hashlib.sha256(name_of(pair).encode()).digest())


def name_of(pair):
    return " + ".join(harness.name for harness in pair)


def profile_with(first, *others):
    profile = load_profile(first.name)
    own = f"faults.{first.path.stem}.{first.class_name}+"
    parts = "".join(f"faults.{one.path.stem}.{one.class_name}+" for one in (first, *others))

    def with_all(command):
        return command and [word.replace(own, parts) for word in command]

    max_gap_s = min(load_profile(one.name).file.max_gap_s for one in (first, *others))
    file = profile.file
    file = replace(file, command=with_all(file.command), restart=with_all(file.restart), max_gap_s=max_gap_s)
    return replace(profile, file=file)


def stated(*harnesses):
    return sorted(code for harness in harnesses for code in harness.findings or [harness.code])


def test_two_defects_are_two_findings_and_each_is_left_when_the_other_is_mended(suite):
    @functools.cache
    def result(faults, scenario):
        (path,) = find_scenarios([scenario])
        case = Case(load(path), profile_with(*faults), "pipe", "claude", 0)
        return suite.run(case, RunOptions(bundle=False)).result  # None, if the fault leaves it no call to make.

    def mistakes(pair):
        for faults in (pair, pair[:1], pair[1:]):
            results = [result(faults, scenario) for scenario in {harness.scenario for harness in pair}]
            found = sorted(
                root.finding.code for root in new_roots(list(filter(None, results))) if root.finding.severity
            )
            if found != stated(*faults):
                yield f"{name_of(faults)} gives {found}"

    pairs = all_pairs()[:PAIRS]
    with ThreadPoolExecutor(AT_ONCE) as threads:
        outcomes = threads.map(lambda pair: list(mistakes(pair)), pairs)
        wrong = {name_of(pair): outcome for pair, outcome in zip(pairs, outcomes, strict=True) if outcome}
    print(f"{len(pairs) - len(wrong)} of {len(pairs)} pairs are told apart", *wrong.items(), sep="\n")
    listed = {name for names in NOT_TOLD_APART.values() for name in names}
    assert wrong.keys() == listed.intersection(map(name_of, pairs))
