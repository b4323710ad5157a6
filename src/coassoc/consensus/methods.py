"""The table of consensus methods, and a method with its settings."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np

from coassoc.consensus import compression
from coassoc.consensus.names import MODULE_OF_FEATURE_METHOD, MODULE_OF_METHOD
from coassoc.consensus.partition_choice import RULES
from coassoc.consensus.problem import Cut
from coassoc.scores.selection import check_measure
from coassoc.typing import StabilityMeasure
from coassoc.validation import check_choice, check_positive


def _functions(modules: dict[str, str]) -> dict[str, Callable[..., Cut]]:
    return {
        name: getattr(import_module(f"{__package__}.{module}"), name.replace("-", "_"))
        for name, module in modules.items()
    }


METHODS = _functions(MODULE_OF_METHOD)
"""Each takes a `Problem`, and its own options by keyword."""
FEATURE_METHODS = _functions(MODULE_OF_FEATURE_METHOD)
"""Each takes a `Problem` with a row for each point, the points, and its own options."""

_DEFAULT_KEEP = {"cesbnmi": 0.5}


@dataclass(frozen=True)
class Method:
    """A consensus method with the settings of `combine`, which are checked at once."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    keep: float | None = None
    measure: StabilityMeasure = "bnmi"
    reference: Any = None
    exact: bool = False
    literal: bool = False
    select: str = "clusters"
    X: Any = None

    def __post_init__(self) -> None:
        check_choice(self.name, "method", METHODS | FEATURE_METHODS)
        known = self._known_options
        for option in self.options:
            if option not in known:
                offer = f"Its options are: {', '.join(known)}." if known else "It has none."
                raise TypeError(f"method={self.name!r} has no option {option!r}. {offer}")
        check_measure(self.measure)
        check_choice(self.select, "select", ("clusters", *RULES))
        if self.select != "clusters" and self.reference is not None:
            raise ValueError(f"reference scores clusters, and select={self.select!r} does not.")
        needs_features = self.name in FEATURE_METHODS or self.select == "validity"
        if needs_features and self.X is None:
            who = f"method={self.name!r}" if self.name in FEATURE_METHODS else "select='validity'"
            raise ValueError(f"{who} needs the points' features. Call combine with X=.")
        if self.X is not None and not needs_features:
            users = ", ".join(FEATURE_METHODS)
            raise ValueError(f"X is of use only to {users} and select='validity'. Leave it out.")
        if self.share_kept == 1 and self.reference is not None:
            raise ValueError("reference only scores clusters for selection. Pass keep below 1 too.")

    @property
    def share_kept(self) -> float:
        default = _DEFAULT_KEEP.get(self.name, 1) if self.select == "clusters" else 0.5
        return check_positive(default if self.keep is None else self.keep, "keep", maximum=1)

    @property
    def exact_rows(self) -> float:
        """The most distinct rows that a linkage takes as they are."""
        if self.exact:
            return np.inf
        route = self.options.get("consensus") or self.options.get("linkage")
        is_rougher_on_anchors = self.literal or route in ("single", "complete")
        return (
            compression.MAX_EXACT_ROWS if is_rougher_on_anchors else compression.MAX_AVERAGED_ROWS
        )

    @property
    def is_reviewed(self) -> bool:
        """A review would undo the equal sizes that a balanced cut was asked for."""
        route = self.options.get("consensus") or self.name
        return not (self.literal or route == "hgpa" or self.options.get("balanced"))

    def weighted(self, partition_weights: np.ndarray) -> Method:
        """Offer weights for the partitions, if the method takes them and was given none."""
        if "partition_weights" not in self._known_options:
            return self
        return replace(self, options={"partition_weights": partition_weights} | self.options)

    @property
    def _known_options(self) -> list[str]:
        parameters = inspect.signature((METHODS | FEATURE_METHODS)[self.name]).parameters
        return [name for name, found in parameters.items() if found.kind is found.KEYWORD_ONLY]
