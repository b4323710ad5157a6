"""What ``cupy.cuda`` and the memory pool say about the emulated card."""

from types import SimpleNamespace

from emulator.card import CUDARuntimeError, card

CARD_NAME = "Emulated GPU"
CUDA_VERSION = 13_000


def getDeviceCount() -> int:
    card.require_present()
    return card.count


def getDevice() -> int:
    card.require_present()
    return card.current


def pointerGetAttributes(pointer: int) -> SimpleNamespace:
    return SimpleNamespace(device=getDevice())


def deviceSynchronize() -> None:
    card.require_present()


def memGetInfo() -> tuple[int, int]:
    card.require_present()
    return card.total_bytes - card.used_bytes, card.total_bytes


def getDeviceProperties(device: int) -> dict:
    card.require_present()
    return {
        "name": CARD_NAME.encode(),
        "totalGlobalMem": card.total_bytes,
        "major": 7,
        "minor": 5,
        # Few, so that grids sized by the card stay cheap and grid-stride loops go round.
        "multiProcessorCount": 2,
        "maxThreadsPerBlock": 1024,
        "maxThreadsPerMultiProcessor": 1024,
        "sharedMemPerBlock": 48 * 1024,
        "sharedMemPerBlockOptin": 64 * 1024,
        "warpSize": 32,
    }


def driverGetVersion() -> int:
    return CUDA_VERSION if card.present else 0


def runtimeGetVersion() -> int:
    return CUDA_VERSION


RUNTIME_FUNCTIONS = (
    deviceSynchronize,
    driverGetVersion,
    getDevice,
    getDeviceCount,
    getDeviceProperties,
    memGetInfo,
    pointerGetAttributes,
    runtimeGetVersion,
)


class Device:
    compute_capability = "75"
    pci_bus_id = "0000:00:00.0"

    def __init__(self, device: int | None = None):
        self.id = getDevice() if device is None else int(device)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __enter__(self) -> "Device":
        self._before = card.current
        return self.use()

    def __exit__(self, *error: object) -> None:
        card.current = self._before

    @property
    def mem_info(self) -> tuple[int, int]:
        return memGetInfo()

    def use(self) -> "Device":
        if not 0 <= self.id < card.count:
            raise CUDARuntimeError(101)
        card.current = self.id
        return self

    def synchronize(self) -> None:
        deviceSynchronize()


class Stream:
    """The default stream, on which all work has always finished."""

    ptr = 0

    def synchronize(self) -> None:
        deviceSynchronize()


def get_allocator() -> object:
    return card.allocate


class MemoryPool:
    """A pool without a limit, which gives memory back as soon as it is free."""

    def used_bytes(self) -> int:
        return card.used_bytes

    def total_bytes(self) -> int:
        return card.used_bytes

    def free_bytes(self) -> int:
        return 0

    def get_limit(self) -> int:
        return 0

    def free_all_blocks(self) -> None:
        pass
