"""Every format gives the same values, and one that is not read or cannot fit is named at once."""

import gzip
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from coassoc.backends import get_backend, host_memory
from coassoc.cli import npy

X = np.random.default_rng(0).normal(size=(30, 4)).round(3)
NAMES, GENES = [f"s{row}" for row in range(30)], ["TP53", "MYC", "EGFR", "KRAS"]
FRAME = pd.DataFrame(X, pd.Index(NAMES, name="name"), GENES)


def assert_matrix(matrix, values, ids=(), names=()):
    is_sparse = scipy.sparse.issparse(matrix.values)
    np.testing.assert_array_equal(matrix.values.toarray() if is_sparse else matrix.values, values)
    assert [column.text().to_pylist() for column in matrix.ids] == ([ids] if ids else [])
    assert list(filter(None, matrix.names)) == list(names)


def test_a_workbook(matrix_of, refusal):
    numbers = [str(1000 + 7 * row) for row in range(30)]
    with pd.ExcelWriter("book.xlsx", engine="openpyxl") as book:
        FRAME.to_excel(book, sheet_name="Plain")
        by_number = FRAME.set_axis(pd.Index(map(int, numbers), name="id"))
        by_number.to_excel(book, sheet_name="Dressed", startrow=3, startcol=1)
        book.sheets["Dressed"]["B2"] = "Expression, 2020"
        book.book.create_sheet("Empty")
    assert_matrix(matrix_of("book.xlsx"), X, NAMES, GENES)
    assert_matrix(matrix_of("book.xlsx", "--key=Dressed"), X, numbers, GENES)
    assert "one of: Plain, Dressed, Empty" in refusal("cluster", "book.xlsx", "--key=Other")
    assert "no rows" in refusal("cluster", "book.xlsx", "--key=Empty")


@pytest.mark.parametrize("name", ["matrix.mtx", "matrix.mtx.gz", "matrix.txt"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.coo_array])
def test_matrix_market(matrix_of, name, form):
    with (gzip.open if name.endswith(".gz") else open)(name, "wb") as file:
        scipy.io.mmwrite(file, form(X))
    assert_matrix(matrix := matrix_of(name), X)
    assert scipy.sparse.issparse(matrix.values) == (form is not np.asarray)
    assert_matrix(matrix_of(name, "--transpose"), X.T)


def test_matlab(matrix_of, refusal):
    scipy.io.savemat("one.mat", {"fea": X, "gnd": X[:, :1], "note": "text"}, do_compression=True)
    scipy.io.savemat("two.mat", {"A": X[:5], "B": scipy.sparse.csc_array(X), "s": {"a": 1}})
    Path("new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    assert_matrix(matrix_of("one.mat"), X)
    assert_matrix(matrix_of("two.mat", "--key=B"), X)
    assert "--key one of: A, B, s" in refusal("cluster", "two.mat")
    assert "2-D" in refusal("cluster", "two.mat", "--key=s")
    assert "'-v7'" in refusal("cluster", "new.mat")


def test_h5ad_gives_its_graphs_layers_and_names(matrix_of):
    import anndata

    graph = scipy.sparse.csr_matrix(np.eye(30, k=1))
    obs = pd.DataFrame({"depth": range(30)}, pd.Index(NAMES, dtype=object))
    var = pd.DataFrame(index=pd.Index(GENES, dtype=object))
    cells = anndata.AnnData(X, obs, var, layers={"twice": 2 * X}, obsp={"distances": graph})
    cells.write_h5ad("cells.h5ad")
    assert_matrix(matrix_of("cells.h5ad", "--key=twice"), 2 * X, NAMES, GENES)
    assert_matrix(matrix_of("cells.h5ad", "--key=distances"), graph.toarray(), NAMES)
    assert_matrix(matrix_of("cells.h5ad", "--transpose"), X.T, GENES, NAMES)
    assert [column.name for column in matrix_of("cells.h5ad").others] == ["depth"]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("data.rds", b"X\n\0\0", "is a .rds file"),
        ("data.H5", b"\x89HDF\r\n", "is a .h5 file"),
        ("data.csv.zst", b"(\xb5/\xfd", "is a .zst file"),
        ("data.txt", b'{"a": 1, "b": 2}\n{"a": 3, "b": 4}\n', "is JSON"),
        ("data.csv", b"<!DOCTYPE html>\n<html>", "is XML or HTML"),
        ("data", b"% iris\n\n@RELATION iris\n@data\n1,2\n", "is ARFF"),
        ("data.txt", b"+1 3:1 11:0.5\n-1 2:1 5:1\n", "is LIBSVM"),
        ("data.bin", np.arange(999.0).tobytes(), "a format that is read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(refusal, name, content, kind):
    Path(name).write_bytes(content)
    assert kind in (message := refusal("cluster", name))
    assert ".xlsx" in message


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-8-sig"])
@pytest.mark.parametrize("n_copies", [1, 200])
def test_excels_encodings_need_no_flag(matrix_of, encoding, n_copies):
    ids = [*(f"s{row}" for row in range(30 * n_copies - 1)), "Müller – €"]
    frame = pd.DataFrame(values := np.tile(X, (n_copies, 1)), ids, GENES)
    frame.to_csv("data.txt", sep="\t", encoding=encoding)
    assert_matrix(matrix_of("data.txt"), values, ids, GENES)


@pytest.mark.parametrize("name", ["€", "±½", "™®©", "ÄÖÜ", "É", "µg", "Größe"])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_a_few_signs_are_enough_for_an_encoding(matrix_of, encoding, name):
    FRAME.set_axis(names := [name, *GENES[1:]], axis=1).to_csv("data.csv", encoding=encoding)
    assert_matrix(matrix_of("data.csv"), X, NAMES, names)


def test_long_texts_count_towards_memory(refusal, monkeypatch):
    Path("texts.csv").write_text("a,b\n" + "".join(f"{i},{i} {'x' * 999}\n" for i in range(20_000)))
    monkeypatch.setattr(type(get_backend("cpu")), "free_bytes", lambda _: 2**26)
    assert "texts.csv needs" in refusal("cluster", "texts.csv")


def test_no_column_of_a_square_of_distances_is_an_id(matrix_of):
    distances = abs(np.arange(30) - np.arange(30)[:, None])
    np.save("line.npy", distances)
    pd.DataFrame(distances, NAMES, NAMES).to_csv("line.csv")
    assert_matrix(matrix_of("line.npy", "--metric=precomputed"), distances)
    assert_matrix(matrix_of("line.csv", "--metric=precomputed"), distances, NAMES, NAMES)


def test_genes_in_rows(matrix_of):
    symbols = ["TP53", "MYC", "MYC", "KRAS"]
    genes = FRAME.T.set_axis(pd.Index(symbols, name="gene"))
    genes.assign(description=["a", "b", "b", "c"]).to_csv("genes.tsv", sep="\t")
    assert_matrix(matrix_of("genes.tsv", "--transpose"), X, NAMES, symbols)
    picked = matrix_of("genes.tsv", "--transpose", "--columns=s1?", "--id=gene")
    assert_matrix(picked, X[10:20], NAMES[10:20], symbols)


def test_labelings_in_rows(matrix_of):
    Path("runs.csv").write_text("run,c1,c2,c3,c4\nfirst,T,B,T,NK\nsecond,B,B,NK,T\n")
    matrix = matrix_of("runs.csv", "--transpose", command="combine")
    labels = [[2, 0], [0, 0], [2, 1], [1, 2]]
    assert_matrix(matrix, labels, ["c1", "c2", "c3", "c4"], ["first", "second"])


def save_large(name):
    """Write a small file whose values would take 48 MB or more."""
    zeros = np.zeros((300_000, 20))
    if name.endswith((".csv", ".gz")):
        text = (b"0," * 19 + b"0\n") * len(zeros)
        Path(name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    elif name.endswith(".mtx"):
        Path(name).write_text("%%MatrixMarket matrix coordinate real general\n9999 9999 9999999\n")
    elif name.endswith(".mat"):
        scipy.io.savemat(name, {"X": zeros.astype(np.uint8)})
    elif name.endswith(".npz"):
        np.savez_compressed(name, zeros)
    else:
        pd.DataFrame(zeros).add_prefix("c").to_parquet(name)


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".mtx", ".mat", ".npz", ".parquet"])
def test_input_that_cannot_fit_is_refused_before_it_is_parsed(refusal, monkeypatch, suffix):
    save_large(name := f"large{suffix}")
    monkeypatch.setattr(type(get_backend("cpu")), "free_bytes", lambda _: 2**26)
    tracemalloc.start()
    message, peak = refusal("cluster", name), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert f"{name} needs" in message
    assert peak < 2**25


def test_a_large_npy_is_streamed(run, monkeypatch):
    truth = np.arange(20_000) % 3
    values = np.random.default_rng(0).normal(size=(20_000, 40)) + 20 * np.eye(3, 40)[truth]
    np.save("large.npy", values)
    monkeypatch.setattr(type(get_backend("cpu")), "free_bytes", lambda _: values.nbytes // 2)
    _, messages, (_, *rows) = run("cluster", "large.npy")
    assert any("X is streamed" in line for line in messages)
    assert len({(label, row[0]) for label, row in zip(truth, rows, strict=True)}) == 3


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_npy_that_cannot_be_mapped_is_read_in_blocks(run, refusal, matrix_of, monkeypatch, order):
    truth = np.arange(900) % 3
    values = np.random.default_rng(0).normal(size=(900, 8)) + 20 * np.eye(3, 8)[truth]
    np.save("large.npy", np.asarray(values, order=order))
    monkeypatch.setattr(host_memory, "free_address_space", lambda: values.nbytes)
    monkeypatch.setattr(npy, "_BLOCK_BYTES", values.nbytes // 4 + 99)
    for options, points in (((), values), (["--transpose"], values.T)):
        blocks = matrix_of("large.npy", *options).values
        assert blocks.numblocks == (4, 1)
        np.testing.assert_array_equal(blocks, points)
    assert "--report needs all" in refusal("cluster", "large.npy", "--report=page.html")
    _, messages, (header, *rows) = run("cluster", "large.npy", "--noise", "--levels")
    assert any("X is streamed" in line for line in messages)
    assert header[:3] == ["cluster", "confidence", "outlier_score"]
    assert len({(at, row[0]) for at, row in zip(truth, rows, strict=True) if row[0] != "-1"}) == 3
