"""The worked examples and the code in the guides run as they stand."""

import re
import runpy
from functools import partialmethod
from pathlib import Path

import pytest
import without_cupy  # noqa: F401  (imports anndata for the single-cell example)
from distributed import Client
from matplotlib import pyplot

from coassoc import Consensus, __version__

ROOT = Path(__file__).parents[1]
PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("*.md", "docs/*.md", "bench/results/*.md")
    for path in ROOT.glob(pattern)
)
CLUSTER_IN_PROCESS = {
    "processes": False,
    "protocol": "tcp://",
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "memory_limit": None,
}
STATED_CLUSTERS = {"docs/quickstart.md": 10, "docs/choosing-k.md": 4}


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_finds_its_classes(path):
    assert runpy.run_path(str(path))["agreement"] > 0.7


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)))
def test_the_code_in_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Client, "__init__", partialmethod(Client.__init__, **CLUSTER_IN_PROCESS))
    names = {"__name__": "__main__"}
    for block in python_blocks(page):
        exec(compile(block, page, "exec"), names)
    pyplot.close("all")
    results = [getattr(value, "consensus_", value) for value in names.values()]
    found = [result.n_clusters for result in results if isinstance(result, Consensus)]
    assert all(n_clusters > 1 for n_clusters in found)
    if page in STATED_CLUSTERS:
        assert names["model"].n_clusters_ == STATED_CLUSTERS[page]


def test_the_citation_names_this_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_the_links_in_a_page_lead_somewhere(page):
    for link in re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text(encoding="utf-8")):
        assert ((ROOT / page).parent / link).exists()
