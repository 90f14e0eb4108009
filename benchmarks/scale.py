"""Ten times the usual size costs at most ten times as much."""

import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.common import CANARY, DONE, RUNPLAN, cost, long_journal, project, scratch
from canary.spec.scenario_loader import find_scenarios

Cost = tuple[float, float]


def scenario(folder: Path, size: int, sim: str = "") -> Cost:
    failing = 'steps = [{ result = "error", text = "{{ cause }}" }]\nexpect = "blocked"\n'
    tasks = "".join(f'[[task]]\nid = "t{n}"\n{failing * (n % 2 == 0)}' for n in range(size))
    (folder / "s.toml").write_text(f"version = 1\n{tasks}{sim}")
    return cost([*CANARY, "run", "s.toml", "--io", "pipe"], folder)


def scenarios(folder: Path, size: int) -> Cost:
    for number in range(size):
        shutil.copy(find_scenarios(["cause-on-stderr"])[0], folder / f"{number}.toml")
    return cost([*CANARY, "run", ".", "--io", "pipe", "-n", "2", "--html", "r.html"], folder)


def output(folder: Path, size: int) -> Cost:
    return cost(
        [*RUNPLAN, "run", "plan.jsonl"], project(folder, f"yes 'a line' | head -c {size}000000; echo; {DONE}", 1)
    )


SIZES: dict[str, tuple[int, Callable[[Path, int], Cost]]] = {
    "tasks in a case": (15, scenario),
    "tasks in a simulated case": (100, lambda folder, size: scenario(folder, size, "[sim]")),
    "scenarios": (6, scenarios),
    "events for status": (
        30_000,
        lambda f, size: cost([*RUNPLAN, "status"], long_journal(f, size // 200, size).parents[2]),
    ),
    "MB of an agent's output": (20, output),
}


def main() -> None:
    for name, (size, measure) in SIZES.items():
        with scratch() as folder:
            (small_s, small_mb), (large_s, large_mb) = measure(folder, size), measure(folder, 10 * size)
        times = f"{small_s:.1f} to {large_s:.1f} s, {large_s / small_s:.1f} times"
        print(f"{name}, {size} to {10 * size}: {times}; {small_mb:.0f} to {large_mb:.0f} MB", flush=True)
