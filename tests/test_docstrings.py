"""Every public name has a complete numpydoc docstring, and its examples run."""

import doctest
import inspect

import pytest
import without_cupy  # noqa: F401  (imports anndata for the examples)
from matplotlib import pyplot
from numpydoc.validate import validate

import coassoc

MODULES = (
    coassoc,
    coassoc.annotated,
    coassoc.members,
    coassoc.metrics,
    coassoc.plot,
    coassoc.scores,
)
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}
SECTIONS = {"GL06", "GL07", "GL08", "SS01"}  # known sections, in order, below a summary
PARAMETERS = {"PR01", "PR02", "PR03", "PR04", "PR07", "PR10"}  # each typed and described
RESULTS = {"RT01", "RT03", "YD01"}
# Users receive these and never construct them.
RECORDS = (
    coassoc.CoAssociation,
    coassoc.Consensus,
    coassoc.Evidence,
    coassoc.members.MemberEnsemble,
)


def documented_methods():
    """Name each public method where its docstring is, which may be in a base class."""
    for public in filter(inspect.isclass, PUBLIC.values()):
        for name, method in inspect.getmembers(public, inspect.isroutine):
            is_ours = (getattr(method, "__module__", None) or "").startswith("coassoc")
            is_method = inspect.isfunction(method) or inspect.ismethod(method)
            is_private = name.startswith("_") or ":meta private:" in (method.__doc__ or "")
            if is_ours and is_method and not is_private:
                owners = [base for base in public.__mro__ if name in vars(base)]
                owner = next((base for base in owners if getattr(base, name).__doc__), owners[0])
                yield f"{owner.__module__}.{owner.__name__}.{name}"


def faults(name, checks):
    return [message for code, message in validate(name)["errors"] if code in checks]


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_fully_described(name):
    checks = SECTIONS | RESULTS | {"EX01"} | (set() if PUBLIC[name] in RECORDS else PARAMETERS)
    assert faults(name, checks) == []


@pytest.mark.parametrize("name", sorted(set(documented_methods())))
def test_a_public_method_is_fully_described(name):
    assert faults(name, SECTIONS | PARAMETERS | RESULTS) == []


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_give_what_they_show(name):
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(PUBLIC[name], name, globs={}):
        runner.run(example)
    pyplot.close("all")
    assert runner.failures == 0 < runner.tries
