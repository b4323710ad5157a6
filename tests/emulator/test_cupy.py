"""The emulated CuPy refuses what the real one refuses, and counts what crosses to the host."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

# Each of these fails on a real GPU too.
REFUSED = {
    "implicit_conversion": lambda cp, x: np.asarray(x),
    "host_on_the_right": lambda cp, x: x + np.ones(4),
    "host_on_the_left": lambda cp, x: np.ones(4) * x,
    "host_in_function": lambda cp, x: cp.dot(x, np.ones(4)),
    "host_assigned": lambda cp, x: x.__setitem__(slice(None), np.ones(4)),
    "list_in_ufunc": lambda cp, x: cp.add(x, [1, 2, 3, 4]),
    "list_concatenated": lambda cp, x: cp.concatenate([[0], x]),
    "device_scalar_as_size": lambda cp, x: range(x.argmax()),
    "missing_function": lambda cp, x: cp.insert(x, 0, 1),
    "missing_keyword": lambda cp, x: cp.sum(x, where=x > 0),
    "missing_method_keyword": lambda cp, x: x.max(initial=0),
    "missing_linalg_keyword": lambda cp, x: cp.linalg.svd(cp.eye(2), hermitian=True),
    "missing_ufunc_method": lambda cp, x: cp.maximum.reduceat(x, [0, 2]),
    "narrow_scatter": lambda cp, x: cp.add.at(x.astype(np.int8), [0], 1),
    "strings": lambda cp, x: cp.asarray(["a"]),
    "dlpack_to_numpy": lambda cp, x: np.from_dlpack(SimpleNamespace(__dlpack__=x.__dlpack__)),
}


@pytest.fixture
def cp(emulated_gpu):
    import cupy

    return cupy


@pytest.mark.parametrize("name", REFUSED)
def test_refuses(cp, name):
    errors = (TypeError, AttributeError, ValueError, RuntimeError, BufferError)
    with pytest.raises(errors):
        REFUSED[name](cp, cp.arange(4.0))


def test_refuses_what_a_gpu_leaves_undefined(cp):
    x = cp.zeros(4)
    x[cp.asarray([1, 1])] = 5
    with pytest.raises(IndexError, match="undefined"):
        x[cp.asarray([1, 1])] = cp.arange(2)


def test_scalars_stay_on_the_device(cp, emulated_gpu):
    x = cp.arange(4.0)
    results = [x.sum(), x[1], cp.max(x), np.sum(x), cp.count_nonzero(x), np.float32(1) < x[2]]
    assert all(isinstance(result, cp.ndarray) and result.ndim == 0 for result in results)
    assert emulated_gpu.to_host.calls == 0
    assert [float(result) for result in results] == [6, 1, 3, 6, 3, 1]


def test_views_and_in_place_operations_share_memory(cp):
    x = same = cp.zeros((2, 3))
    x += 1
    x.T[0] *= 3
    cp.add.at(x, (cp.asarray([1, 1]), 2), 2)
    assert x is same
    np.testing.assert_array_equal(x.get(), [[3, 1, 1], [3, 1, 5]])


def test_counts_transfers(cp, emulated_gpu):
    x = cp.asarray(np.ones(10, np.float32))
    cp.asnumpy(cp.exp(x)[:4])
    int(x.sum())
    assert (emulated_gpu.to_device.calls, emulated_gpu.to_device.bytes) == (1, 40)
    assert (emulated_gpu.to_host.calls, emulated_gpu.to_host.bytes) == (2, 20)


def test_small_card_runs_out_of_memory(cp, emulated_gpu):
    emulated_gpu.total_bytes = 1000
    kept = cp.empty(100)[:1]
    assert cp.cuda.Device().mem_info[0] == 200
    with pytest.raises(cp.cuda.memory.OutOfMemoryError):
        cp.empty(100)
    del kept
    assert cp.isnan(cp.empty(100)).all()


def test_absent_card_is_reported_as_a_missing_driver(cp, emulated_gpu):
    emulated_gpu.present = False
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError):
        cp.cuda.runtime.getDeviceCount()


def test_other_libraries_arrays_are_shared_not_copied(cp, emulated_gpu):
    x = cp.zeros((3, 4))
    cp.asarray(SimpleNamespace(__cuda_array_interface__=x[:, 1].__cuda_array_interface__))[0] = 1
    cp.from_dlpack(x.T)[3, 2] = 2
    assert emulated_gpu.to_device.calls == emulated_gpu.to_host.calls == 0
    assert (x[0, 1].item(), x[2, 3].item()) == (1, 2)


def test_pickles(cp):
    assert pickle.loads(pickle.dumps(cp.arange(3))).tolist() == [0, 1, 2]


def test_cholesky_fails_silently_unless_asked(cp):
    import cupyx

    assert cp.isnan(cp.linalg.cholesky(-cp.eye(2))).all()
    with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError):
        cp.linalg.cholesky(-cp.eye(2))


def test_scipy_counterparts(cp):
    from cupyx.scipy import linalg, sparse, special

    host = scipy.sparse.csr_matrix([[2.0, 0], [1, 4]])
    matrix = sparse.csr_matrix(host)
    assert sparse.issparse(matrix)
    assert (matrix.get() != host).nnz == 0
    solution = linalg.solve_triangular(matrix.toarray(), cp.asarray([2.0, 1]), lower=True)
    assert solution.tolist() == [1, 0]
    assert special.xlogy(solution, solution).tolist() == [0, 0]


def test_emulates_no_name_that_cupy_lacks(cp):
    from emulator import cuda_api, modules
    from emulator.signatures import real_cupy

    pairs = [
        (vars(cp.ndarray), real_cupy.ndarray),
        (vars(cuda_api.Device), real_cupy.cuda.Device),
        (vars(cuda_api.MemoryPool), real_cupy.cuda.MemoryPool),
        (modules.CONTENTS["cupy"], real_cupy),
        (modules.CONTENTS["cupy.cuda"], real_cupy.cuda),
        (modules.CONTENTS["cupy.cuda.runtime"], real_cupy.cuda.runtime),
    ]
    for names, real in pairs:
        assert [name for name in names if name[0] != "_" and not hasattr(real, name)] == []
