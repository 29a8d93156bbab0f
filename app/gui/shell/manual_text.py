"""The manual's pages, as they are installed, cut into sections."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polarlab.manual

FOLDER = Path(polarlab.manual.__file__).parent

_ORDER = (
    *("install", "tutorial", "live-view", "steady", "hardware", "capture", "polarimetry", "hdr", "full-stokes"),
    *("mueller", "calibration", "measuring", "stress", "uncertainty", "files", "figures", "demosaicing", "gpu"),
    *("metasurface", "scripting", "formats", "conventions", "glossary", "benchmarks", "architecture"),
)
# Fenced code is matched only to be passed over, since its comments look like headings.
_HEADING = re.compile(r"^ *```.*?^ *```|^(#{1,6}) +([^\n]+)", re.MULTILINE | re.DOTALL)
_LINK = re.compile(r"!?\[([^\]]*)\]\([^)]*\)")


@dataclass(frozen=True)
class ManualSection:
    page: str
    level: int
    title: str
    anchor: str
    text: str


@dataclass(frozen=True)
class ManualChapter:
    name: str
    markdown: str
    sections: tuple[ManualSection, ...]
    """One for each heading, in order."""

    @property
    def title(self) -> str:
        return self.sections[0].title


def read_manual() -> dict[str, ManualChapter]:
    """By file name without its suffix, in the order of reading."""
    paths = {path.stem: path for path in sorted(FOLDER.glob("*.md"))}
    names = dict.fromkeys(name for name in (*_ORDER, *paths) if name in paths)
    return {name: parse_page(name, paths[name].read_text("utf-8")) for name in names}


def parse_page(name: str, markdown: str) -> ManualChapter:
    headings = [found for found in _HEADING.finditer(markdown) if found[1]]
    ends = [*(found.start() for found in headings[1:]), len(markdown)]
    sections, seen = [], Counter[str]()
    for found, end in zip(headings, ends, strict=True):
        title = _plain(found[2]).strip()
        # GitHub's rule, so that the same links work there and here.
        slug = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        anchor = f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1
        sections.append(ManualSection(name, len(found[1]), title, anchor, _plain(markdown[found.start() : end])))
    return ManualChapter(name, markdown, tuple(sections))


def search(page: ManualChapter, words: Sequence[str]) -> list[ManualSection]:
    return [each for each in page.sections if all(word.casefold() in each.text.casefold() for word in words)]


def _plain(markdown: str) -> str:
    return _LINK.sub(r"\1", markdown).replace("`", "").replace("**", "").replace("\n", " ")
