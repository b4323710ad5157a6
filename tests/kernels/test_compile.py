"""Every kernel file compiles for real GPUs without spilling registers, and for the emulator."""

import functools
import re
from pathlib import Path

import pytest

from coassoc.backends.cuda.sources import compile_options, kernel_source, kernel_topics

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
pathfinder = pytest.importorskip("cuda.pathfinder")
real_cupy = pytest.importorskip("emulator.signatures").real_cupy

ARCHITECTURES = (75, 80, 90, 120)
BUNDLED_HEADERS = Path(real_cupy.__file__).parent / "_core/include/cupy/_cccl/libcudacxx"

SPILLING_KERNEL = """
extern "C" __global__ void __launch_bounds__(1024) hoard(float* x) {
    float kept[128];
    #pragma unroll
    for (int i = 0; i < 128; ++i) kept[i] = x[i * 1024 + threadIdx.x];
    __syncthreads();
    #pragma unroll
    for (int i = 0; i < 128; ++i) x[i * 1024 + threadIdx.x] = kept[i] * kept[127 - i];
}
"""


@functools.cache
def compiler_log(source: str, architecture: int) -> str:
    """Compile with NVRTC as CuPy does, and return what ptxas says."""
    options = [*compile_options(), f"-arch=sm_{architecture}", "--ptxas-options=-v"]
    options += ["-ftz=true", "--device-as-default-execution-space", f"-I{BUNDLED_HEADERS}"]
    options += [f"-I{pathfinder.find_nvidia_header_directory('cudart')}"]
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, log.decode()
    return log.decode()


def spilled_bytes(source: str, architecture: int) -> dict[str, int]:
    log = compiler_log(source, architecture)
    spills = re.findall(r"properties for (\w+)\n.*?(\d+) bytes spill stores", log)
    assert spills, f"ptxas reported on no function:\n{log}"
    return {name: int(n_bytes) for name, n_bytes in spills}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("topic", kernel_topics())
def test_compiles_without_spills(topic, architecture):
    spills = spilled_bytes(kernel_source(topic), architecture)
    assert {name: n_bytes for name, n_bytes in spills.items() if n_bytes} == {}


@pytest.mark.parametrize(
    ("topic", "kernel"), [("nearest", "nearest_dense"), ("neighbours", "nearest_rows")]
)
def test_two_blocks_of_a_tensor_kernel_fit_a_multiprocessor(topic, kernel):
    log = compiler_log(kernel_source(topic), 90)
    used = re.search(
        rf"properties for {kernel}\n.*\n.*Used (\d+) registers.* (\d+) bytes smem", log
    )
    assert 2 * 256 * int(used[1]) <= 65_536
    assert 2 * int(used[2]) <= 100 * 1024  # the least since sm_80


def test_planted_spill_is_reported():
    assert spilled_bytes(SPILLING_KERNEL, 80)["hoard"] > 0


@pytest.mark.parametrize("topic", kernel_topics())
def test_builds_through_cupy(cuda, topic):
    import cupy

    cupy.RawModule(code=kernel_source(topic), options=compile_options()).compile()


@pytest.mark.parametrize("topic", kernel_topics())
def test_source_can_be_written_in_any_locale(topic):
    assert kernel_source(topic).isascii()


@pytest.mark.parametrize("holder", ["cudart", "nvcc"])
def test_crt_headers_are_found_in_either_wheel(monkeypatch, tmp_path, holder):
    (tmp_path / holder / "crt").mkdir(parents=True)
    (tmp_path / holder / "crt/mma.h").touch()
    monkeypatch.setattr(pathfinder, "find_nvidia_header_directory", lambda part: tmp_path / part)
    assert (f"-I{tmp_path / 'nvcc'}" in compile_options()) == (holder == "nvcc")
