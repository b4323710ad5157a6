"""Writing HTML. Whatever is not marked as `Html` is text, and is escaped."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from html import escape

import numpy as np
from matplotlib.colors import to_hex

from coassoc.plot.common import colours


class Html(str):
    """Markup that this package wrote."""


def join(*children: object) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in children))


def tag(name: str, *children: object, **attributes: object) -> Html:
    """Return an element. `class_` stands for `class`."""
    given = "".join(f' {key.rstrip("_")}="{escape(str(to))}"' for key, to in attributes.items())
    return Html(f"<{name}{given}>{join(*children)}" + ("" if name == "img" else f"</{name}>"))


def section(title: str, *children: object) -> Html:
    return join(tag("section", tag("h2", title), *children), "\n")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def folded(summary: str, *children: object) -> Html:
    return tag("details", tag("summary", summary), *children)


def table(header: Sequence[object], rows: Iterable[Sequence[object]], style: str = "") -> Html:
    """A wide table scrolls by itself. A cell that is a `td` already is left as it is."""
    head = tag("tr", *(tag("th", name) for name in header))
    body = (tag("tr", *map(_cell, row)) for row in rows)
    return tag("div", tag("table", head, *body, class_=style), class_="scroll")


def _cell(value: object) -> Html:
    return value if isinstance(value, Html) and value.startswith("<td") else tag("td", value)


def badge(cluster: int) -> Html:
    """A cluster's number on the colour that it has in the figures."""
    colour = to_hex(tuple(colours(np.array(cluster))))
    name = cluster if cluster >= 0 else "none"
    return tag("span", name, class_="badge", style=f"background:{colour}")


def shortened(value: object, length: int = 60) -> str:
    text = str(value)
    return text if len(text) <= length else f"{text[: length - 1]}…"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    """It never rounds to none or to all."""
    share = round(share, 12)
    text = "<1" if 0 < share < 0.01 else ">99" if 0.99 < share < 1 else f"{100 * share:.0f}"
    return f"{text}%"


def number(value: float, beside: float = 0) -> str:
    """Write three digits, or as many as tell it from the number `beside` it."""
    largest, gap = max(abs(value), abs(beside)), abs(value - beside)
    if not 1e-4 <= largest < 1e12:
        return f"{value:.3g}"
    places = max(2 - math.floor(math.log10(largest)), 1 - math.floor(math.log10(gap or largest)))
    return f"{value:z,.{min(max(places, 0), 8)}f}"
