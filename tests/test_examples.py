"""The worked examples and the code in the guides run as they stand."""

import re
import runpy
from pathlib import Path

import pytest
import without_cupy  # noqa: F401  (imports anndata for the single-cell example)

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_finds_its_classes(path):
    assert runpy.run_path(str(path))["agreement"] > 0.7


@pytest.mark.parametrize(("page", "n_clusters"), [("quickstart.md", 10), ("choosing-k.md", 4)])
def test_the_code_in_a_guide_runs(page, n_clusters):
    text, names = (ROOT / "docs" / page).read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    assert names["model"].n_clusters_ == n_clusters


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_the_links_in_a_page_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()
