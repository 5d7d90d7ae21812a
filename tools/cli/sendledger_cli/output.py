"""What the command prints. Every value passes through here, so none acts as markup or a control code."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

# Control characters, the marks that reorder a line, and halves of a surrogate pair.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def when(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def plain(value: object, style: str = "") -> Text:
    if isinstance(value, Text):
        return value
    text = "" if value is None else when(value) if isinstance(value, datetime) else str(value)
    return Text(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text), style)


class Output:
    """Results go to standard output, as text or as JSON. All else goes to standard error."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        # A pipe gets whole lines, so that grep and cut work.
        self._out = Console(width=None if sys.stdout.isatty() else 10_000)
        self._err = Console(stderr=True)

    @property
    def width(self) -> int:
        return self._out.width

    def data(self, value: object) -> None:
        """The result for `--json`."""
        if self.as_json:
            print(json.dumps(to_jsonable_python(value, by_alias=True), indent=2), flush=True)

    def data_line(self, value: object) -> None:
        """One result of many for `--json`, from a command that does not end."""
        if self.as_json:
            print(json.dumps(to_jsonable_python(value, by_alias=True)), flush=True)

    def line(self, *parts: object) -> None:
        if not self.as_json:
            self._out.print(*map(plain, parts), soft_wrap=True)

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
        table = Table(box=None, pad_edge=False, show_header=any(headers))
        for index, header in enumerate(headers):
            table.add_column(plain(header), overflow="fold", no_wrap=index == 0)
        for row in rows:
            table.add_row(*map(plain, row))
        if self.as_json:
            return
        if not table.row_count:
            self.line(empty)
            return
        for segments in self._out.render_lines(table, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            self.line(line)

    def note(self, text: str, style: str = "") -> None:
        self._err.print(plain(text, style), soft_wrap=True)

    def progress(self) -> Progress:
        return Progress(
            "{task.description}",
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
            console=self._err,
            transient=True,
            disable=not self._err.is_terminal,
        )
