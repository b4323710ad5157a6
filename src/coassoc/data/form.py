"""Giving results the form that the input had."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from coassoc.backends import export
from coassoc.backends.base import Array
from coassoc.storage.parts import stored
from coassoc.validation import index_of, is_dict, lies_on_device


@stored("form", omit=("on_device",))
@dataclass(frozen=True, eq=False)
class Form:
    """Whether the input lay on the GPU, and its index if it was a DataFrame."""

    on_device: bool = False
    index: Any = None

    @staticmethod
    def of(table: Any) -> Form:
        """A dict has the index of the parts that have one, or else lies where they do."""
        if is_dict(table):
            forms = list(map(Form.of, table.values()))
            indexed = (form for form in forms if form.index is not None)
            return next(indexed, Form(any(form.on_device for form in forms)))
        return Form(lies_on_device(table), index_of(table))

    def export(self, array: Array, name: str | None = None) -> Array:
        """Return an array where the input lay. With a `name` and an index, it is a Series."""
        array = export(array, self.on_device)
        if name is None or self.index is None:
            return array
        import pandas

        return pandas.Series(array, self.index, name=name)
