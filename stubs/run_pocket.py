"""Starts a pocket harness: `run_pocket.py PART+PART+... [OPTIONS]`, such as `styles.stamped.Stamped+loop.Loop`.

Each part is a class under `pocket/`. An earlier part overrides a later one, which is how a style or a fault gets in.
"""

import importlib
import sys
from typing import TypeVar

from pocket.call import Call
from pocket.harness import Harness
from pocket.options import parse_options
from pocket.reply import Reply

T = TypeVar("T")


def find_part(dotted_name: str) -> type:
    module, _, name = dotted_name.rpartition(".")
    part: type = getattr(importlib.import_module(f"pocket.{module}"), name)
    return part


def combine(base: type[T], parts: list[type]) -> type[T]:
    """One class from all the parts that extend `base`."""
    return type(base.__name__, (*(part for part in parts if issubclass(part, base)), base), {})


def main() -> int:
    parts = [find_part(name) for name in sys.argv[1].split("+")]
    harness = combine(Harness, parts)(parse_options(sys.argv[2:]), combine(Call, parts), combine(Reply, parts))
    return harness.main()


if __name__ == "__main__":
    sys.exit(main())
