"""What `./tox -e canary` runs. With RELEASED_CANARY set, that version's is measured too."""

import os
import tempfile
from pathlib import Path

from benchmarks.common import CANARY, cost


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        ours_s, _ = cost([*CANARY, "run"], Path(folder))
        print(f"`canary run` takes {ours_s:.0f} s", flush=True)
        if other := os.environ.get("RELEASED_CANARY"):
            print(f"  {ours_s / cost([other, 'run'], Path(folder))[0]:.2f} times the other version's")
