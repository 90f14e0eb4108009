"""When something happened in a case."""

from msgspec import Struct


class Moment(Struct, frozen=True, order=True):
    """`seq` orders everything that happened. Times are for people, and for telling what is too fresh to demand."""

    seq: int
    at_ms: int
