"""`--status` says how the latest run stands. A live run is known by a lock, which dies with its process."""

import fcntl

from pocket.extras.ledger import Ledger, read_records
from pocket.harness import FOLDER

_LOCK = FOLDER / "lock"


class Status(Ledger):
    def main(self) -> int:
        if not self.options.status:
            return super().main()
        self.write(f"The latest run {self.standing()}.\n")
        return 0

    def prepare(self) -> None:
        super().prepare()
        self.lock_file = _LOCK.open("w")
        fcntl.flock(self.lock_file, fcntl.LOCK_EX)

    def standing(self) -> str:
        records = read_records()
        if not records:
            return "has not begun"
        if self.is_alive():
            return "is going on"
        return "is complete" if records[-1].get("finished") else "has failed"

    def is_alive(self) -> bool:
        with _LOCK.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
