"""MkDocs hooks that bring hardware/ into the site, and put the guides first in its search.

hardware/ lies beside docs/, so the links between the two must change.
"""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
BACKGROUND_FOLDERS = ("reference/", "methods/", "figures/")
BACKGROUND_SEARCH_WEIGHT = 0.3


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the files of hardware/, as if it were docs/hardware/."""
    for path in sorted((ROOT / "hardware").iterdir()):
        files.append(File(f"hardware/{path.name}", str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Weight the page for the search, and shorten each link between the two folders by one level."""
    if page.file.src_uri.startswith(BACKGROUND_FOLDERS):
        page.meta["search"] = {"boost": BACKGROUND_SEARCH_WEIGHT}
    # In a table's code, GitHub needs a backslash before each bar, but MkDocs would show it.
    markdown = re.sub(r"`[^`\n]*`", lambda code: code[0].replace(r"\|", "|"), markdown)
    return markdown.replace("../hardware/", "hardware/").replace("](../docs/", "](../")
