"""The order of a report's page: its numbered sections, figures and tables, its terms, and its contents."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from wmlab.reporting.page import Page, PageSection

# No figure's name has a colon, so none can take these anchors.
TERMS, METHODS = "page:terms", "page:methods"
_HEADING_OF_OPENING = re.compile(r'<h2 id="([^"]+)">(.*?)</h2>')
_LINK_WITHIN_PAGE = re.compile(r'href="#([^"]+)"')
_LONGEST_STEM = 80  # characters, in the name of a table's download


class NumberedItem(NamedTuple):
    """A figure or a table, with its place on the page."""

    number: str  # such as "Figure 2"
    anchor: str  # what links to it, which is also the name of its downloads
    title: str
    content: Any


class SectionOutline(NamedTuple):
    """What the page shows under one heading."""

    section: "PageSection"
    anchor: str
    heading: str
    figures: list[NumberedItem]
    further_figures: list[NumberedItem]  # those that an abridged report folds away
    tables: list[NumberedItem]
    terms: dict[str, str]  # those that mean something else in another section


class Outline(NamedTuple):
    """The parts of a page in their order."""

    sections: list[SectionOutline]
    has_headings: bool  # whether the sections have any, which the only section of a page needs not
    is_abridged: bool  # whether the page opens with verdicts, and shows at first only the figures that those link to
    terms: dict[str, str]
    methods: list[str]  # paragraphs
    contents: dict[str, str]  # each entry's text, by its anchor


def outline_of(page: "Page", methods_text: str) -> Outline:
    """Lay out a page, which is to end with these paragraphs on its methods."""
    has_headings = len(page.sections) > 1 or bool(page.opening)
    linked_figures = {html.unescape(anchor) for anchor in _LINK_WITHIN_PAGE.findall(page.opening)}
    is_abridged = bool(page.answer and linked_figures)
    terms = _shared_terms(page.sections)
    sections = list(_sections(page.sections, linked_figures if is_abridged else None, terms))
    methods = [paragraph for paragraph in methods_text.splitlines() if paragraph.strip()]
    methods += dict.fromkeys(section.method for section in page.sections if section.method not in methods_text)

    contents = {anchor: html.unescape(heading) for anchor, heading in _HEADING_OF_OPENING.findall(page.opening)}
    for part in sections:
        if has_headings:
            contents[part.anchor] = part.heading
        else:
            contents |= {item.anchor: f"{item.number}. {item.title}" for item in (*part.figures, *part.tables)}
    if terms:
        contents[TERMS] = "Terms and measures"
    if methods:
        contents[METHODS] = "Methods"
    return Outline(sections, has_headings, is_abridged, terms, methods, contents)


def _sections(
    sections: Sequence["PageSection"], main_figures: set[str] | None, shared_terms: dict[str, str]
) -> Iterator[SectionOutline]:
    """Yield the sections with their items numbered.

    If `main_figures` are named, a section shows only those at first, or its first figure if it has none of them.
    """
    are_several = len(sections) > 1
    uses_of_anchor = Counter(figure["name"] for section in sections for figure in section.figures)
    for place, section in enumerate(sections, 1):
        prefix = f"{place}." if are_several else ""
        shown = section.figures
        if main_figures is not None:
            shown = [figure for figure in section.figures if figure["name"] in main_figures] or section.figures[:1]
        in_order = [*shown, *(figure for figure in section.figures if figure not in shown)]
        figures = [
            NumberedItem(f"Figure {prefix}{number}", figure["name"], figure["title"], figure)
            for number, figure in enumerate(in_order, 1)
        ]
        tables = []
        for number, table in enumerate(section.tables, 1):
            anchor = _stem(f"{place} {section.title}" if are_several else "", table.title, uses_of_anchor)
            tables.append(NumberedItem(f"Table {prefix}{number}", anchor, table.title, table))
        yield SectionOutline(
            section=section,
            anchor=f"section:{place}",
            heading=f"{prefix} {section.title}".strip(),
            figures=figures[: len(shown)],
            further_figures=figures[len(shown) :],
            tables=tables,
            terms={
                term: meaning
                for term, meaning in section.terms.items()
                if term not in shared_terms and not any(meaning in line for line in section.answer)
            },
        )


def _stem(section_title: str, table_title: str, uses: Counter[str]) -> str:
    """Return a file name, without its ending, that says which table it is and that nothing else on the page has."""
    parts = (re.sub(r"\W+", "_", title.lower()).strip("_")[:_LONGEST_STEM] for title in (section_title, table_title))
    stem = "-".join(filter(None, parts)) or "table"
    uses[stem] += 1
    return stem if uses[stem] == 1 else f"{stem}_table_{uses[stem] - 1}"


def _shared_terms(sections: Sequence["PageSection"]) -> dict[str, str]:
    """Return the terms that mean the same in every section that uses them."""
    meanings: dict[str, set[str]] = {}
    for section in sections:
        for term, meaning in section.terms.items():
            meanings.setdefault(term, set()).add(meaning)
    return {term: of_term.pop() for term, of_term in meanings.items() if len(of_term) == 1}
