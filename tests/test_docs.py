"""The manual's code runs, its links lead somewhere, and its generated parts are current."""

import re
import runpy
from pathlib import Path

import pytest
from airflow.sdk import DAG

from loadbay.options.formats.base import FORMATS
from loadbay.records.codes import Code

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    titles = re.findall("^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page):
    """Building an operator checks its arguments, and building an option model checks its values too."""
    namespace = {"__file__": str(ROOT / "example_dags" / "page.py")}
    for code in blocks(page, "python"):
        with DAG("example"):
            exec(compile(code, page.name, "exec"), namespace)

    assert namespace.keys() - {"__file__", "__builtins__"}


@every_page
def test_links(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub("`[^`]*`", "", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)

    assert broken == []


def test_the_option_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/generate_options.py"))

    assert generator["page"]() == generator["PAGE"].read_text(), "Run python docs/generate_options.py"


def test_nothing_is_left_out():
    readme, rejects = (ROOT / "README.md").read_text(), (ROOT / "docs/rejects.md").read_text()
    tests = "".join(path.read_text() for path in ROOT.glob("tests/**/*.py"))

    assert [page for page in ROOT.glob("docs/**/*.md") if f"({page.relative_to(ROOT)})" not in readme] == []
    assert [kind for kind in FORMATS if not (ROOT / f"docs/formats/{kind}.md").exists()] == []
    assert [code for code in Code if f"`{code}`" not in rejects] == []
    assert [dag.name for dag in ROOT.glob("example_dags/*.py") if f'"{dag.stem}' not in tests] == []
