"""The vector operations against NumPy, at each number of lanes and each size of register."""

import os
import platform
import subprocess
import sys

import numba
import numpy as np
import pytest
from llvmlite.binding import get_host_cpu_features
from numpy.testing import assert_allclose, assert_array_equal

from coassoc.backends.base import LANES, Tally
from coassoc.backends.cpu import simd, similarity, uelm
from coassoc.backends.cpu.distances import dense_distances
from coassoc.backends.cpu.tally import move_rows

WIDTHS = [2, 4, 8, 16, 32, 64]
START = 3  # off the alignment of every register


@pytest.fixture(params=WIDTHS)
def width(request):
    return request.param


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


def draw(width, dtype, seed=0):
    """Return values with a margin on either side of the vector, and the vector's own."""
    values = np.random.default_rng(seed).normal(0, 9, width + 2 * START).astype(dtype)
    return values, values[START:-START]


def test_the_widths_include_those_of_the_kernels():
    assert {LANES, similarity._WIDTH, uelm._STRIP, simd.SQUARE} <= set(WIDTHS)


def test_lanewise_operations(width, dtype):
    @numba.njit
    def run(left, right, out):
        a, b = simd.load(left, START, width), simd.load(right, START, width)
        value = simd.element(right, 1)
        results = (
            simd.splat(value, width),
            simd.add(a, b),
            simd.multiply(a, b),
            simd.divide(a, b),
            simd.minimum(a, b),
            simd.maximum(a, b),
            simd.floor(a),
            simd.add_scaled(a, b, value),
            simd.add_square(a, b, value),
        )
        for row in range(len(results)):
            simd.store(out, row * out.shape[1] + START, results[row])

    (left, a), (right, b) = draw(width, dtype), draw(width, dtype, 1)
    out, value = np.full((9, len(left)), 7, dtype), right[1]
    run(left, right, out)
    exact = [np.full(width, value), a + b, a * b, a / b, np.minimum(a, b), np.maximum(a, b)]
    assert_array_equal(out[:7, START:-START], [*exact, np.floor(a)])
    # A processor may fuse these, and then rounds once.
    error = 4 * np.finfo(dtype).eps
    fused = [a + b * value, a + (b - value) ** 2]
    assert_allclose(out[7:, START:-START], fused, error, error * abs(a).max())
    assert (np.delete(out, slice(START, -START), axis=1) == 7).all()


def test_reductions(width, dtype):
    @numba.njit
    def run(values, others):
        a, b = simd.load(values, START, width), simd.load(others, START, width)
        return simd.total(a), simd.largest(a), simd.two_smallest(a), simd.lanes_above(a, b)

    (values, lanes), (others, limits) = draw(width, dtype), draw(width, dtype, 1)
    for lane in range(width):
        for ties in ([lane], [lane, width - 1]):
            lanes[:] = draw(width, dtype, lane)[1]
            lanes[lane - 1], lanes[ties], limits[0] = 99, -99, lanes[0]
            total, largest, smallest, above = run(values, others)
            halves = lanes
            while len(halves) > 1:
                halves = np.add(*np.split(halves, 2))
            assert (total, largest) == (halves[0], lanes.max())
            assert smallest == (lane, *np.sort(lanes)[:2])
            assert above % 2**64 == sum(2 ** int(bit) for bit in np.flatnonzero(lanes > limits))


def test_conversions(width):
    @numba.njit
    def run(thin, wide, widened, narrowed):
        simd.store(widened, 0, simd.widen(simd.load(thin, START, width)))
        simd.store(narrowed, 0, simd.narrow(simd.load(wide, START, width)))

    (thin, a), (wide, b) = draw(width, np.float32), draw(width, np.float64)
    widened, narrowed = np.empty(width), np.empty(width, np.float32)
    run(thin, wide, widened, narrowed)
    assert_array_equal(widened, a)
    assert_array_equal(narrowed, b.astype(np.float32))


def test_counting_common_bits(width):
    @numba.njit
    def run(left, right, out):
        start = simd.splat(np.uint64(5), width)
        counts = simd.add_common(start, simd.load(left, 0, width), simd.load(right, 0, width))
        simd.store(out, 0, counts)
        return simd.total(counts)

    left, right = np.random.default_rng(0).integers(2**64, size=(2, width), dtype=np.uint64)
    left[0] = right[0] = 2**64 - 1
    out, expected = np.empty(width, np.uint64), 5 + np.bitwise_count(left & right).astype(int)
    assert run(left, right, out) == expected.sum()
    assert_array_equal(out, expected)


def test_the_lowest_bit():
    lowest = numba.njit(lambda bits: simd.lowest_bit(bits))
    assert [lowest(-1 << bit) for bit in range(64)] == list(range(64))
    assert lowest(0) == 64


def test_a_block_is_turned_in_its_place(dtype):
    source = np.arange(21 * 23, dtype=dtype).reshape(21, 23)
    target, expected, side = np.zeros_like(source), np.zeros_like(source), simd.SQUARE
    numba.njit(lambda old, new: simd.transpose(old, 23 + 2, new, 4 * 23 + 5, 23))(source, target)
    expected[4 : 4 + side, 5 : 5 + side] = source[1 : 1 + side, 2 : 2 + side].T
    assert_array_equal(target, expected)


def test_loops_that_depend_on_the_registers():
    rng = np.random.default_rng(0)
    X, panel = rng.uniform(-1, 1, (2, 16, 9)).astype(np.float32)
    rows, found = np.arange(16)[::-1].copy(), np.empty((16, 16), np.float32)
    numba.njit(lambda *a: dense_distances(a[0], 0, a[1], a[2], 13, a[3]))(
        panel.T[None].copy(), X, rows, found
    )
    np.testing.assert_allclose(
        found[:13], np.square(X[rows[:13], None] - panel).sum(axis=2), rtol=1e-6
    )

    labels, unit = np.zeros((1, 16), np.int32), 2.0**20
    tally = Tally(labels - 1, np.zeros((1, 9), np.int64), np.zeros(1, np.int64), unit)
    move_rows(X, np.ones(16, np.float32), labels, np.arange(2), np.arange(1), tally)
    assert_array_equal(tally.sums[0], (X.astype(float) * unit).astype(np.int64).sum(axis=0))


def narrower_processors():
    """Return the processors whose registers are narrower than this one's, or else the plainest."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return ["generic"]
    return ["x86-64", "x86-64-v3"] if get_host_cpu_features().get("avx512f") else ["x86-64"]


@pytest.mark.parametrize("processor", narrower_processors())
def test_narrower_registers_give_the_same(processor):
    """LLVM splits a vector to fit: 128 bits on any x86-64, and 256 from its third level."""
    command = [sys.executable, "-m", "pytest", __file__, "-q", "-k", "not narrower_registers"]
    target = {"NUMBA_CPU_NAME": processor, "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(command, env=os.environ | target, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
