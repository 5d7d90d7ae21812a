"""All that one version of a template needs in order to render."""

from dataclasses import dataclass, field

# How files are named, and so how one template may name a part of another.
PART_SUFFIXES = {".subject.txt": "subject", ".txt": "text", ".html": "html", ".htm": "html"}


@dataclass(frozen=True)
class Source:
    """It holds copies of the templates that it uses, so changing or deleting those cannot alter it.

    A file is one of its own parts (`html`) or such a copy (`layout@2/html`).
    """

    parts: dict[str, str]
    copies: dict[str, str] = field(default_factory=dict)
    links: dict[str, dict[str, str]] = field(default_factory=dict)  # For a file, the file each name means.

    @property
    def files(self) -> dict[str, str]:
        return self.parts | self.copies

    def reached_from(self, file: str) -> set[str]:
        """The copies that a file uses, directly or through others."""
        reached: set[str] = set()
        waiting = [file]
        while waiting:
            new = set(self.links.get(waiting.pop(), {}).values()) - reached
            reached |= new
            waiting += new
        return reached


def copy_name(template: str, version: int, part: str) -> str:
    return f"{template}@{version}/{part}"


def template_of(copy: str) -> str:
    return copy.partition("@")[0]


def split_suffix(file_name: str) -> tuple[str, str | None]:
    """`layout.html` as the template `layout` and the part `html`."""
    for suffix, part in PART_SUFFIXES.items():
        if file_name.lower().endswith(suffix):
            return file_name[: -len(suffix)], part
    return file_name, None
