"""What the NVIDIA driver reports, whether or not CuPy works."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import pynvml


class Card(NamedTuple):
    name: str
    pci_bus_id: str
    free_bytes: int | None
    total_bytes: int | None
    driver: str
    cuda_major: int


def list_cards() -> list[Card]:
    """List the machine's cards, including those that CUDA_VISIBLE_DEVICES hides."""
    try:
        pynvml.nvmlInit()
        try:
            return [_describe(index) for index in range(pynvml.nvmlDeviceGetCount())]
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return []


def _describe(index: int) -> Card:
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    memory, bus = (
        _if_reported(ask, handle)
        for ask in (pynvml.nvmlDeviceGetMemoryInfo, pynvml.nvmlDeviceGetPciInfo)
    )
    return Card(
        name=pynvml.nvmlDeviceGetName(handle),
        pci_bus_id=bus.busId if bus else "",
        free_bytes=memory.free if memory else None,
        total_bytes=memory.total if memory else None,
        driver=pynvml.nvmlSystemGetDriverVersion(),
        cuda_major=pynvml.nvmlSystemGetCudaDriverVersion() // 1000,
    )


def _if_reported(ask: Callable[[Any], Any], handle: Any) -> Any:
    """A card in MIG mode, or with unified memory, refuses some questions and is still there."""
    try:
        return ask(handle)
    except pynvml.NVMLError:
        return None


def installation_advice() -> str | None:
    """Say what to install for the machine's card, if it has one."""
    cards = list_cards()
    if not cards:
        return None
    card = cards[0]
    install = f"pip install 'coassoc[cuda{13 if card.cuda_major >= 13 else 12}]'"
    upgrade = "upgrade its driver to one for CUDA 12 and " if card.cuda_major < 12 else ""
    return f"To use the {card.name}, {upgrade}run: {install}"
