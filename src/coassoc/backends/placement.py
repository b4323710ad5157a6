"""Running a public call on the card that holds its data."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from coassoc.backends import MEMORY_ADVICE, get_backend, is_on_device

_CARD_IS_FULL = re.compile("OutOfMemoryError|out_of_memory")  # CuPy's class, RMM's message


def card_of(value: Any) -> int | None:
    """Return the number of the card that holds an array, a dict of arrays or one of our results."""
    if isinstance(value, Placed):
        return card_of(value._placed_like())
    if isinstance(value, dict):
        return next((card for card in map(card_of, value.values()) if card is not None), None)
    if type(value).__module__.startswith("cupyx.scipy.sparse"):
        value = value.data
    if isinstance(value, type) or not is_on_device(value):
        return None
    if hasattr(value, "__dlpack_device__"):
        return int(value.__dlpack_device__()[1])
    if pointer := getattr(value, "__cuda_array_interface__", {"data": (0,)})["data"][0]:
        return get_backend("cuda").xp.cuda.runtime.pointerGetAttributes(pointer).device
    return None


def placed[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Run on the card of the first argument that lies on one, and explain a card that is full."""

    name = function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        card = card_of(dict(enumerate((*arguments, *options.values()))))
        with nullcontext() if card is None else get_backend("cuda").xp.cuda.Device(card):
            try:
                return function(*arguments, **options)
            except MemoryError as error:
                if MEMORY_ADVICE in str(error) or not _CARD_IS_FULL.search(repr(error)):
                    raise
                raise MemoryError(
                    f"{name} ran out of GPU memory. {MEMORY_ADVICE} "
                    f"backend='cpu' uses the host's memory. ({error})"
                ) from error

    return call


class Placed:
    """Makes a class's public methods and its properties `placed`.

    Methods that are handed a backend are steps of another call, and run where that one does.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, functools.cached_property):
                member.func = placed(member.func)
            elif isinstance(member, property) and member.fget:
                setattr(cls, name, member.getter(placed(member.fget)))
            elif _is_entry_point(name, member):
                setattr(cls, name, placed(member))
        super().__init_subclass__(**options)

    def _placed_like(self) -> Any:
        """Return an array that lies where this object's work belongs, if there is one."""
        return None


def _is_entry_point(name: str, member: Any) -> bool:
    if not inspect.isfunction(member) or (name.startswith("_") and not name.endswith("matmul__")):
        return False
    return list(inspect.signature(member).parameters)[1:2] != ["backend"]
