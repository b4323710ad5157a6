"""`coassoc doctor` covers the whole backend, and notices wrong results."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import coassoc
from coassoc.backends import get_backend
from coassoc.backends.base import Backend
from coassoc.backends.cards import Card
from coassoc.cli import doctor, main, shadow
from coassoc.consensus.methods import METHODS


def checks(output, verdict):
    return {line[6:38].strip() for line in output.splitlines() if line.startswith(verdict)}


@pytest.fixture
def one_job(cuda, monkeypatch):
    job = doctor.jobs()["PCPA"]
    monkeypatch.setattr(doctor, "jobs", lambda: {"PCPA": job})


def test_checks_every_primitive_estimator_and_method(cuda, capsys):
    status, output = main(["doctor"]), capsys.readouterr().out
    assert status == 0, output
    public = (getattr(coassoc, name) for name in coassoc.__all__)
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
    methods = {name for name in dir(Backend) if not name.startswith("_")}
    primitives = methods - {"asarray", "batch_bytes", "free_bytes", "synchronize"}
    assert checks(output, "ok") >= {
        *(kind.__name__ for kind in kinds),
        *(f"primitive {name}" for name in primitives),
        *(f"combine {name}" for name in METHODS),
    }
    assert not vars(get_backend("cuda")).keys() & primitives


def test_planted_mismatches_fail(one_job, monkeypatch, capsys):
    kind = type(get_backend("cuda"))
    pair_sums, end_round, finder = kind.pair_sums, kind.end_round, kind.centre_finder
    seed_rows = kind.seed_rows

    def gain_too_little(*arguments):
        status = end_round(*arguments)
        arguments[-1][...] *= 0.99
        return status

    def misled_finder(points, offsets):
        find = finder(points, offsets)
        return lambda centres, members: find(centres * np.float32(0.5), members)

    monkeypatch.setattr(kind, "pair_sums", staticmethod(lambda *a: pair_sums(*a) * 0.99999))
    monkeypatch.setattr(kind, "end_round", staticmethod(gain_too_little))
    monkeypatch.setattr(kind, "seed_rows", staticmethod(lambda *a: seed_rows(*a) // 100))
    monkeypatch.setattr(kind, "centre_finder", staticmethod(misled_finder))
    assert main(["doctor"]) == 1
    lines = [line for line in capsys.readouterr().out.splitlines() if "values differ" in line]
    planted = {
        f"primitive {name}" for name in ("pair_sums", "end_round", "centre_finder", "seed_rows")
    }
    assert checks("\n".join(lines), "FAIL") == planted


@pytest.mark.parametrize(
    ("primitive", "job"),
    [
        ("best_neighbours", "single linkage"),
        ("nearest_rows", "nearest neighbours"),
        ("leading_eigenpairs", "UELM"),
    ],
)
def test_right_values_with_wrong_rows_or_vectors_fail(cuda, monkeypatch, primitive, job):
    gpu = get_backend("cuda")
    search = getattr(gpu, primitive)

    def misplaced(*arguments):
        values, rows = search(*arguments)
        return values, rows[::-1].copy()

    monkeypatch.setattr(type(gpu), primitive, staticmethod(misplaced))
    watcher = shadow.Shadow(gpu)
    with watcher.watching():
        doctor.jobs()[job]("cuda")
    assert watcher.mismatches.keys() == {primitive}


def test_other_labels_a_crash_and_an_idle_primitive_fail(cuda, monkeypatch, capsys):
    jobs = {"differs": lambda name: np.arange(12) % len(name), "crashes": lambda name: 1 / 0}
    monkeypatch.setattr(doctor, "jobs", lambda: jobs)
    assert main(["doctor"]) == 1
    assert checks(capsys.readouterr().out, "FAIL") >= {*jobs, "primitive contingency"}


def test_card_is_matched_by_bus_id(cuda, monkeypatch, capsys):
    import cupy

    bus_id = "0000" + cupy.cuda.Device().pci_bus_id.upper()
    other = Card("Other", "00000001:FE:00.0", 2**30, 2**32, "580.65", 13)
    cards = [other, other._replace(name="Used", pci_bus_id=bus_id, free_bytes=3 * 2**30)]
    monkeypatch.setattr(doctor, "list_cards", lambda: cards)
    monkeypatch.setattr(doctor, "jobs", dict)
    main(["doctor"])
    output = capsys.readouterr().out
    assert "driver: 580.65" in output
    assert "card: Used at" in output
    assert "3.0 of 4.0 GiB free" in output


def test_no_usable_gpu_fails_in_one_line(monkeypatch, capsys):
    monkeypatch.setattr(coassoc.backends, "find_cuda", lambda: "no driver")
    assert main(["doctor"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs a usable GPU (no driver)" in line
