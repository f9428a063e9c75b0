"""Fails if a relative link in the Markdown files that it is given leads to no file, or to no heading in it."""

import re
import sys
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def anchors(page: Path) -> set[str]:
    """As GitHub names a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


broken = [
    f"{page}: broken link to {link}"
    for page in map(Path, sys.argv[1:])
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page))
    if is_broken(page, link)
]
sys.exit("\n".join(broken) or None)
