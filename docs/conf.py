"""Sphinx settings. The source folder is the repository, so that links work in both."""

import inspect
import re
import shutil
from importlib import import_module
from pathlib import Path

from sphinx.util import logging

import coassoc

HERE = Path(__file__).parent

project = "coassoc"
author = project_copyright = "The coassoc contributors"
release = coassoc.__version__

extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
root_doc = "README"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "bench/results/*.md",
    "docs/**",
]
exclude_patterns = ["docs/site"]
myst_heading_anchors = 3
default_role = "py:obj"
smartquotes = False  # most quotes are Python's

templates_path = [str(HERE / "site/templates")]
autosummary_ignore_module_all = False
autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False

html_theme = "furo"
html_title = f"coassoc {release}"
html_extra_path = ["site/index.html"]
html_static_path = ["site/static"]
html_css_files = ["layout.css"]
html_copy_source = False

# Or the page of a name that has gone would stay.
shutil.rmtree(HERE / "generated", ignore_errors=True)


def add_contents(app, page, source):
    """Make the README's table of pages the site's menu."""
    if page == root_doc:
        pages = re.findall(r"^\| \[.+?\]\((\S+\.md)\)", source[0], re.MULTILINE)
        for caption, entries in ("Manual", pages), ("Measurements", ["bench/results/*"]):
            options = [f":caption: {caption}", ":hidden:", ":glob:"]
            source[0] += "\n".join(["", "```{toctree}", *options, "", *entries, "```", ""])


def skip_member(app, what, name, member, skip, options):
    """Show only our own methods. A class's docstring describes its attributes."""
    if inspect.isclass(member):
        return None
    is_method = inspect.isfunction(member) and member.__module__.startswith("coassoc")
    return None if is_method else True


def hide_constructor(app, what, name, documented, options, signature, returns):
    """Users receive the classes that document no parameters, and never construct them."""
    is_record = what == "class" and "Parameters\n" not in documented.__doc__
    return ("", None) if signature and is_record else None


def escape_shapes(app, what, name, documented, options, lines):
    """In a shape such as (n_clusters_,), reStructuredText would see a link."""
    lines[:] = [re.sub(r"_(?=[,)])", r"\_", line) if "of shape" in line else line for line in lines]


def require_every_name(app, environment):
    """autosummary says nothing of a name that it leaves out."""
    described = environment.get_domain("py").objects
    for module in environment.get_domain("py").modules:
        public = import_module(module)
        for name in public.__all__:
            if callable(getattr(public, name)) and f"{module}.{name}" not in described:
                logging.getLogger(__name__).warning("The reference lacks %s.%s", module, name)


def setup(app):
    app.connect("env-check-consistency", require_every_name)
    app.connect("source-read", add_contents)
    app.connect("autodoc-process-docstring", escape_shapes, priority=900)
    app.connect("autodoc-skip-member", skip_member)
    app.connect("autodoc-process-signature", hide_constructor, priority=100)
