"""One line of the benchmark's output."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    measured: str

    def __str__(self) -> str:
        return f"{self.what:<60} {self.measured}"
