"""The emulated card: its memory, and counts of what crosses to and from it."""

import collections
import dataclasses
import math
import weakref

import numpy as np

DEFAULT_BYTES = 8 * 2**30
ALIGNMENT = 256
# A NaN in every floating-point type. runtime/memory.cpp reports kernels that read it.
UNWRITTEN = 0x7FFD7FFD


class CUDARuntimeError(RuntimeError):
    """What CuPy raises on a machine without a driver."""

    def __init__(self, status: int):
        super().__init__(f"cudaErrorInsufficientDriver ({status})")
        self.status = status


class OutOfMemoryError(MemoryError):
    """An allocation did not fit on the card."""

    def __init__(self, size: int, total: int, limit: int = 0):
        super().__init__(f"Out of memory allocating {size:,} bytes ({total:,} allocated so far).")


@dataclasses.dataclass
class Transfers:
    """Copies in one direction."""

    calls: int = 0
    bytes: int = 0

    def count(self, n_bytes: int) -> None:
        self.calls += 1
        self.bytes += n_bytes


class Card:
    """The state of the one emulated GPU.

    Attributes
    ----------
    present : bool
        Whether CuPy finds the card.
    total_bytes : int
        The size of its memory. Set it to test what happens on a small card.
    used_bytes, peak_bytes : int
        What live arrays hold, and the most they have held since `reset_counters`.
    to_device, to_host : Transfers
        Copies since `reset_counters`. Reading one number, as ``int(array)`` does, is a copy.
    pinned_bytes : int
        The largest host buffer that CuPy would have pinned for an upload, and kept.
    count, current : int
        How many cards CuPy sees, and the one in use. They share their memory and counters.
    launches : Counter
        Launches of each kernel since `reset_counters`.
    """

    def __init__(self) -> None:
        self.reset(present=False)

    def reset(self, *, present: bool) -> None:
        """Start afresh. Arrays left over from earlier tests no longer count as used memory."""
        self.present = present
        self.total_bytes = DEFAULT_BYTES
        self.used_bytes = self.pinned_bytes = 0
        self.count, self.current = 1, 0
        self._era = object()
        self.reset_counters()

    def reset_counters(self) -> None:
        self.to_device = Transfers()
        self.to_host = Transfers()
        self.launches = collections.Counter()
        self.peak_bytes = self.used_bytes

    def require_present(self) -> None:
        if not self.present:
            raise CUDARuntimeError(35)

    def require_current(self, number: int) -> None:
        """CuPy would warn and read across the bus, or fail where cards cannot reach each other."""
        if number != self.current:
            raise ValueError(f"An array on card {number} is used on card {self.current}")

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype, order: str = "C") -> np.ndarray:
        """Return poisoned memory, aligned like cudaMalloc's and with unowned space around it."""
        self.require_present()
        if dtype.kind not in "biufc" or dtype in (np.longdouble, np.clongdouble):
            raise ValueError(f"Unsupported dtype {dtype}")
        n_bytes = math.prod(shape) * dtype.itemsize
        if self.used_bytes + n_bytes > self.total_bytes:
            raise OutOfMemoryError(n_bytes, self.used_bytes)
        words = np.empty(n_bytes // 4 + ALIGNMENT, np.uint32)
        words.fill(UNWRITTEN)
        self.used_bytes += n_bytes
        self.peak_bytes = max(self.peak_bytes, self.used_bytes)
        weakref.finalize(words, self._release, n_bytes, self._era)
        offset = -words.ctypes.data % ALIGNMENT + ALIGNMENT
        return np.ndarray(shape, dtype, words, offset, order=order)

    def _release(self, n_bytes: int, era: object) -> None:
        if era is self._era:
            self.used_bytes -= n_bytes


card = Card()
