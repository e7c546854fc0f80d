"""The manual's links and anchors lead somewhere, the README leads to every page, and the source names real ones."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).resolve().parent.parent
MARKDOWN = MarkdownIt("commonmark").enable("table")
MANUAL = sorted((CHECKOUT / "docs").rglob("*.md"))
PAGES = [*MANUAL, *CHECKOUT.glob("*.md"), CHECKOUT / "client/README.md", CHECKOUT / "agent/README.md"]
SOURCES = {".py", ".js", ".html", ".md", ".yml", ".yaml", ".csv"}


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = MARKDOWN.parse(page.read_text())
    headings = [tokens[n + 1].content for n, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link and picture that has no host."""
    for block in MARKDOWN.parse(page.read_text()):
        for token in block.children or []:
            if (address := token.attrGet("href") or token.attrGet("src")) and not urlsplit(address).scheme:
                path, _, anchor = address.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def broken(pages):
    known = {page: anchors(page) for page in pages}
    return [
        f"{page}: {target}#{anchor}"
        for page in pages
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in known.get(target, ()))
    ]


def test_every_link_and_anchor_leads_somewhere():
    assert broken(PAGES) == []


def test_a_missing_page_picture_or_anchor_is_found(tmp_path):
    page = tmp_path.resolve() / "a.md"
    page.write_text(
        "# It's `here`\n[1](#its-here) [2](b.md) ![3](c.png)\n```\n# code\n```\n|x|\n|-|\n|[4](a.md#code)|"
    )

    assert [line.rpartition("/")[2] for line in broken([page])] == ["b.md#", "c.png#", "a.md#code"]


def test_the_readme_leads_to_every_page_in_two_steps():
    first = {target for target, _ in links(CHECKOUT / "README.md") if target.suffix == ".md"}
    second = {target for page in first if page.name == "README.md" for target, _ in links(page)}

    assert set(MANUAL) - first - second == set()


def test_every_page_that_the_source_names_exists():
    folders = [path for path in CHECKOUT.iterdir() if not path.name.startswith(".")]
    sources = [path for folder in folders for path in (folder, *folder.rglob("*")) if path.suffix in SOURCES]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}

    assert "docs/deployment/settings.md" in named
    assert {name for name in named if not (CHECKOUT / name).exists()} == set()
