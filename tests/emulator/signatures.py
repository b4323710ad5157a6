"""The real CuPy's names and signatures, which the emulated ones may not go beyond."""

import functools
import inspect
import re
from collections.abc import Callable

import cupy

# Bound before the emulated package takes the name.
real_cupy = cupy


@functools.cache
def real_signature(function: Callable) -> inspect.Signature | None:
    """Return a CuPy function's signature, if it publishes one."""
    try:
        return inspect.signature(function)
    except ValueError:
        return _documented_signature(function.__doc__ or "")


def _documented_signature(docstring: str) -> inspect.Signature | None:
    """Read the signature that Cython writes on a docstring's first line."""
    listed = re.match(r"[\w.]+\((.*?)\)(?: -> .*)?$", docstring.partition("\n")[0])
    if not listed:
        return None
    Parameter = inspect.Parameter
    parameters, kind = [], Parameter.POSITIONAL_OR_KEYWORD
    for item in filter(None, listed[1].split(", ")):
        declared, has_default, _ = item.partition("=")
        name = declared.partition(":")[0].split()[-1]
        if name.startswith("**"):
            parameters.append(Parameter(name[2:], Parameter.VAR_KEYWORD))
        elif name.startswith("*"):
            parameters += [Parameter(name[1:], Parameter.VAR_POSITIONAL)] if name[1:] else []
            kind = Parameter.KEYWORD_ONLY
        else:
            default = None if has_default else Parameter.empty
            parameters.append(Parameter(name, kind, default=default))
    return inspect.Signature(parameters)


@functools.cache
def check_call(function: Callable, n_positional: int, keywords: tuple[str, ...]) -> None:
    """Raise TypeError if the real function would refuse arguments of this shape."""
    if signature := real_signature(function):
        signature.bind(*[None] * n_positional, **dict.fromkeys(keywords))
