"""What the watch tells of a case, beside the case's own reply."""

from msgspec import Struct


class WatchReport(Struct):
    hindrance: str | None = None  # Why the case can have no verdict.
    doubt: str | None = None  # A refusal that it may have done without. It can then pass, but not fail.
    has_lost_a_call: bool = False  # A signal took one back before it was looked at.
    needs_own: list[str] = []  # It wrote in what cases share, and must run again with its own copy of these.
    met_another_case: bool = False  # In a temporary folder of the machine's. It must run again.
    temp_names: list[str] = []  # Those that it made there.

    @property
    def must_run_again(self) -> bool:
        return bool(self.needs_own or self.met_another_case)

    @property
    def ends_the_case(self) -> bool:
        return bool(self.hindrance) or self.must_run_again
