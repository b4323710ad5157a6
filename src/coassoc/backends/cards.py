"""What the NVIDIA driver reports, whether or not CuPy works."""

from __future__ import annotations

from typing import NamedTuple

import pynvml


class Card(NamedTuple):
    name: str
    pci_bus_id: str
    free_bytes: int
    total_bytes: int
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
    memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    return Card(
        name=pynvml.nvmlDeviceGetName(handle),
        pci_bus_id=pynvml.nvmlDeviceGetPciInfo(handle).busId,
        free_bytes=memory.free,
        total_bytes=memory.total,
        driver=pynvml.nvmlSystemGetDriverVersion(),
        cuda_major=pynvml.nvmlSystemGetCudaDriverVersion() // 1000,
    )


def installation_advice() -> str | None:
    """Say what to install for the machine's card, if it has one."""
    cards = list_cards()
    if not cards:
        return None
    card = cards[0]
    install = f"pip install 'coassoc[cuda{13 if card.cuda_major >= 13 else 12}]'"
    upgrade = "upgrade its driver to one for CUDA 12 and " if card.cuda_major < 12 else ""
    return f"To use the {card.name}, {upgrade}run: {install}"
