"""Runs each page's ```python blocks as one program. ```python no-run leaves a block out."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.servers import environment

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^ *```python *\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]+)[^)]*\)")

# A private server costs seconds of TensorFlow's start, so only the README gets a real one.
SHARE_THE_SERVER = """
import fitcast
start = fitcast.Client.local
fitcast.Client.local = lambda *args, **flags: (
    start(*args, **flags) if args or flags else fitcast.Client()
)
"""
RUN = "import sys; exec(compile(sys.stdin.read(), sys.argv[1], 'exec'), {'__name__': '__main__'})"


def program(markdown):
    """The blocks, each on its own lines of the page, so that a traceback points into the page."""
    code = ""
    for block in BLOCK.finditer(markdown):
        code += "\n" * (markdown.count("\n", 0, block.start(1)) - code.count("\n"))
        code += textwrap.dedent(block[1])
    return code


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if program(text_of(page))], ids=lambda page: page.name
)
def test_the_code_runs(page, server, tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", RUN if page == README else SHARE_THE_SERVER + RUN, page],
        input=program(text_of(page)),
        cwd=tmp_path,
        env=environment(address=server.address, data_dir=tmp_path / "data"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_links_lead_to_files():
    pages = [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "examples/README.md"]
    broken = [
        f"{page.name}: {target}"
        for page in pages
        for target in LINK.findall(BLOCK.sub("", text_of(page)))
        if not (page.parent / target).exists()
    ]
    assert not broken


def test_blocks_keep_their_line_numbers_and_marked_ones_are_left_out():
    page = "```python\na\n```\n```python no-run\nb\n```\n- item\n  ```python\n  c\n  ```\n"
    assert program(page) == "\na\n\n\n\n\n\n\nc\n"
