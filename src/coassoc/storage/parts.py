"""Turning objects into plain values, and back.

A part becomes a dict of its fields and its tag. So a class may move to another module or take
another name, but must keep its tag, and a field that it gains needs a default.
"""

from __future__ import annotations

import inspect
import pickle
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from coassoc.backends import is_on_device, to_host
from coassoc.validation import is_dask

_TAG = "@"
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_OMITTED: dict[str, tuple[str, ...]] = {}


def stored[Class: type](
    tag: str, *, omit: tuple[str, ...] = (), public: str | None = None
) -> Callable[[Class], Class]:
    """Let a class be part of a state, without its cached properties and the fields in `omit`.

    `public` is the module that users import it from, by which a pickle of it then names it.
    """

    def register(cls: Class) -> Class:
        _CLASSES[tag], _TAGS[cls], _OMITTED[tag] = cls, tag, omit
        if public:
            cls.__module__ = public
            if "__firstlineno__" in vars(cls):  # it would point into the wrong file
                delattr(cls, "__firstlineno__")
        return cls

    return register


def too_new(sign: str) -> Exception:
    return pickle.UnpicklingError(
        f"This pickle was written by a newer coassoc: it {sign}. Upgrade coassoc to load it."
    )


def tag_of(part: Any) -> str:
    """A user's subclass has the tag of its base."""
    return next(_TAGS[base] for base in type(part).__mro__ if base in _TAGS)


def fields_of(part: Any) -> dict[str, Any]:
    cls, omitted = type(part), _OMITTED[tag_of(part)]
    return {
        name: value
        for name, value in (part._asdict() if hasattr(part, "_asdict") else vars(part)).items()
        if name not in omitted and not isinstance(getattr(cls, name, None), cached_property)
    }


def fill(part: Any, fields: dict[str, Any]) -> None:
    if isinstance(part, BaseEstimator):  # it may have gained settings since it was stored
        settings = inspect.signature(type(part)).parameters.values()
        vars(part).update({s.name: s.default for s in settings if s.default is not s.empty})
    vars(part).update(fields)


def encoded(value: Any, done: dict[int, Any]) -> Any:
    """Return host arrays, lists, tuples, dicts and values. What is not ours stays as it is.

    `done` holds the parts met so far, so that one that is shared is stored once.
    """
    if type(value) in (list, tuple):
        return type(value)(encoded(item, done) for item in value)
    if type(value) is dict:
        return {key: encoded(item, done) for key, item in value.items()}
    if id(value) in done:
        return done[id(value)][1]
    if type(value) in _TAGS:
        fields = {_TAG: _TAGS[type(value)], **fields_of(value)}
    elif not (fields := _pandas_fields(value)):
        return None if is_dask(value) else to_host(value) if is_on_device(value) else value
    done[id(value)] = value, encoded(fields, done)  # holding the value keeps its id taken
    return done[id(value)][1]


def decoded(value: Any, done: dict[int, Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(decoded(item, done) for item in value)
    if type(value) is not dict:
        return value
    if id(value) not in done:
        fields = {key: decoded(item, done) for key, item in value.items()}
        done[id(value)] = built(fields.pop(_TAG), fields) if _TAG in fields else fields
    return done[id(value)]


def built(tag: str, fields: dict[str, Any]) -> Any:
    if tag in ("Series", "Index", "RangeIndex"):
        import pandas

        return getattr(pandas, tag)(**fields)
    if tag not in _CLASSES:
        raise too_new(f"has a part {tag!r}, which this one lacks")
    cls = _CLASSES[tag]
    if issubclass(cls, tuple):
        return cls(**fields)
    part = object.__new__(cls)
    fill(part, fields)
    return part


def _pandas_fields(value: Any) -> dict[str, Any]:
    """Return the arguments that make a Series or a plain index. Others pickle as pandas has it."""
    if (pandas := sys.modules.get("pandas")) is None:
        return {}
    if type(value) is pandas.Series and isinstance(value.dtype, np.dtype):
        return {_TAG: "Series", "data": value.to_numpy(), "index": value.index, "name": value.name}
    if type(value) is pandas.RangeIndex:
        bounds = {"start": value.start, "stop": value.stop, "step": value.step}
        return {_TAG: "RangeIndex", **bounds, "name": value.name}
    if type(value) is pandas.Index and value.dtype.kind in "iufO" and not value.hasnans:
        data = {"data": value.to_numpy(), "dtype": str(value.dtype), "tupleize_cols": False}
        return {_TAG: "Index", **data, "name": value.name}
    return {}
