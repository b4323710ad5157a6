"""The versioned state that models and results pickle as."""

from __future__ import annotations

from typing import Any

from coassoc.backends.placement import Placed
from coassoc.storage.parts import decoded, encoded, fields_of, fill, tag_of, too_new
from coassoc.storage.version1 import upgraded

FORMAT = 2


class Stored(Placed):
    """Pickles as plain values that load without a GPU. Its class must be `stored` too.

    Lazy results become None, because they would take the data along.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {"coassoc_format": FORMAT, "fields": encoded(fields_of(self), {})}

    def __setstate__(self, state: dict[str, Any]) -> None:
        found = state.get("coassoc_format", 1)
        if found > FORMAT:
            raise too_new(f"is in format {found}, and this one reads up to format {FORMAT}")
        fill(self, upgraded(tag_of(self), state) if found == 1 else decoded(state["fields"], {}))
