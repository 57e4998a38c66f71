"""The manual's `sh` and `python` blocks succeed, and its links resolve."""

import re

import pytest

from tests.support import requirements
from tests.support.manual import CODE_BLOCK_PATTERN, INTERPRETER_COMMANDS, get_code_blocks, run_page

PAGES = [requirements.ROOT / "README.md", *sorted((requirements.ROOT / "docs").glob("*.md"))]


def read_prose(page):
    return CODE_BLOCK_PATTERN.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if get_code_blocks(page, *INTERPRETER_COMMANDS)],
    ids=lambda page: page.name,
)
def test_code_blocks_succeed(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", read_prose(target))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read_prose(PAGES[0])] == []
