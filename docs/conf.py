"""Sphinx's settings for the manual, which `scripts/docs` builds.

The source folder is the repository's root, so that a relative link leads to the same page on the site as in the
repository. The pages are plain Markdown, and the sidebar is made from the lists in index.md.
"""

import re
from pathlib import PurePosixPath

from sphinx.application import Sphinx

project = "wmlab"
author = "The wmlab developers"
copyright = f"{author}, under the MIT licence"

extensions = ["myst_parser", "sphinx_copybutton"]
root_doc = "docs/index"
include_patterns = ["CHANGELOG.md", "docs", "docs/**"]
myst_heading_anchors = 4
smartquotes = False  # It would turn the two hyphens of an option into a dash.

html_theme = "furo"
html_title = "wmlab"
html_copy_source = False
html_static_path = ["_site/style.css"]
html_css_files = ["style.css"]
html_extra_path = ["_site/index.html"]

HIDDEN_TOCTREE = """
```{{toctree}}
:hidden:
:caption: {caption}

{pages}
```
"""


def add_sidebar(_application: Sphinx, page_name: str, source: list[str]) -> None:
    """Give the sidebar a group for each section of the front page, with the pages that start its list items."""
    if page_name != root_doc:
        return
    for section in source[0].split("\n## ")[1:]:
        caption, _, body = section.partition("\n")
        links = re.findall(r"^ *- \[[^]]+\]\(([^)]+\.md)\)", body, re.MULTILINE)
        pages = [str(PurePosixPath(link).with_suffix("")) for link in links]
        source[0] += HIDDEN_TOCTREE.format(caption=caption, pages="\n".join(pages))


def setup(application: Sphinx) -> None:
    """Register the hook that makes the sidebar."""
    application.connect("source-read", add_sidebar)
