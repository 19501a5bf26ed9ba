"""MkDocs hooks that bring hardware/ into the site. It lies beside docs/, so the links between the two must change."""

from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the files of hardware/, as if it were docs/hardware/."""
    for path in sorted((ROOT / "hardware").iterdir()):
        files.append(File(f"hardware/{path.name}", str(ROOT), config.site_dir, config.use_directory_urls))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Shorten each link between the two folders by one level."""
    return markdown.replace("../hardware/", "hardware/").replace("](../docs/", "](../")
