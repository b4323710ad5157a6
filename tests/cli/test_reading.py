"""Files as people save them give the clean file's values, or a message that names the cause."""

import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from coassoc.cli.arguments import build_parser
from coassoc.cli.files import read_file

X = np.random.default_rng(0).normal(size=(30, 3)).round(3)
NAMES = [f"s{row}" for row in range(30)]
PROTEINS = [f"sp|P{row}|A B C D E" for row in range(30)]
COUNT = list(map(str, range(30)))
PADDED = [f"{7 * row:04}" for row in range(30)]
SPACED = [f"cell  {row}" for row in range(30)]
PROSE = [f"Doe, J., no. {row}a" for row in range(30)]
REPEATS = ["12", "7", "7", "103", "12"] * 6
VERSIONS = [f"{row}.10" for row in range(30)]
FRAME = pd.DataFrame(X, columns=list("abc"))
NAMED = FRAME.set_axis(pd.Index(NAMES, name="sample"))
CLEAN, PLAIN, BARE = (
    NAMED.to_csv(),
    FRAME.to_csv(index=False),
    FRAME.to_csv(None, index=False, header=False),
)
GERMAN = NAMED.to_csv(sep=";", decimal=",")
SHUFFLED = np.random.default_rng(0).choice(10**6, 30, replace=False)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(text, name="data.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def read(name, *options, command="cluster"):
    arguments = build_parser().parse_args([command, name, "-o", "out.csv", *options])
    contents = read_file(arguments)
    return contents.values, [column.text().to_pylist() for column in contents.ids]


def assert_reads(name, ids, *options):
    values, found = read(name, *options)
    np.testing.assert_array_equal(values.toarray() if scipy.sparse.issparse(values) else values, X)
    assert found == ([ids] if ids else [])


def with_first(name, cells):
    return pd.concat([pd.Series(cells, name=name), FRAME], axis=1).to_csv(index=False)


def saved_by_numpy(**options):
    np.savetxt(file := io.StringIO(), X, **options)
    return file.getvalue()


READABLE = {
    "clean": (CLEAN, NAMES),
    "no id": (PLAIN, None),
    "no header": (BARE, None),
    "no header, with ids": (NAMED.to_csv(header=False), NAMES),
    "decimal commas": (GERMAN, NAMES),
    "decimal commas, no header": (BARE.replace(",", ";").replace(".", ","), None),
    "decimal commas and a title": ("Messwerte\n" + GERMAN, NAMES),
    "decimal commas and tabs": (FRAME.to_csv(sep="\t", decimal=",", index=False), None),
    "Excel's sep line": ("sep=;\n" + GERMAN, NAMES),
    "tabs": (NAMED.to_csv(sep="\t"), NAMES),
    "bars": (NAMED.to_csv(sep="|"), NAMES),
    "spaces": ("# a b c\n" + BARE.replace(",", " "), None),
    "savetxt": (saved_by_numpy(), None),
    "savetxt, right-aligned": (saved_by_numpy(fmt="%9.3f", header="a  b  c"), None),
    "savetxt, left-aligned": (saved_by_numpy(fmt="%-9.3f"), None),
    "savetxt with a comment": (saved_by_numpy(header="run"), None),
    "a title that is no short header": ("My data\n" + saved_by_numpy(), None),
    "a printed frame": (NAMED.rename_axis(None).to_string(), NAMES),
    "aligned, with quoted names": (
        NAMED.set_axis(SPACED).to_csv(sep=" ", index_label=False).replace('" ', '"    '),
        SPACED,
    ),
    "spaces and decimal commas": (FRAME.to_string(index=False).replace(".", ","), None),
    "quoted decimal commas": (NAMED.to_csv(decimal=","), NAMES),
    "typeset minus signs": (BARE.replace("-", "−"), None),
    "sep line, no header": ("sep=,\n" + BARE, None),
    "padded title, no header": ("My data,,\n" + BARE, None),
    "repeating samples": (with_first("Sample", REPEATS), REPEATS),
    "repeating patients, last": (FRAME.assign(patient_no=REPEATS).to_csv(index=False), REPEATS),
    "spaces after commas": (PLAIN.replace(",", ", "), None),
    "BOM and CRLF": ("\ufeff" + CLEAN.replace("\n", "\r\n"), NAMES),
    "BOM, no header": ("\ufeff" + BARE, None),
    "CR alone": (CLEAN.replace("\n", "\r"), NAMES),
    "all quoted": (NAMED.to_csv(quoting=1), NAMES),
    "empty rows": ("\n\n" + CLEAN.replace("\ns7", "\n\n,,,\n  \ns7") + ",,,\n\n", NAMES),
    "title": ("My data\n" + CLEAN, NAMES),
    "title with a comma": ("Survey, 2020\n\n" + PLAIN, None),
    "padded title": ("My data,,,\n,,,\n" + CLEAN, NAMES),
    "title, no header": ("My data\n" + BARE, None),
    "closing delimiters": (CLEAN.replace("\n", ",\n"), NAMES),
    "closing delimiters in rows": ("a,b,c\n" + BARE.replace("\n", ",\n"), None),
    "pandas index": (FRAME.to_csv(), COUNT),
    "pandas index and numbered columns": (pd.DataFrame(X).to_csv(), COUNT),
    "pandas index read back": (with_first("Unnamed: 0", PADDED), PADDED),
    "R's write.csv": (NAMED.rename_axis(None).to_csv(quoting=2), NAMES),
    "R's write.table": (NAMED.to_csv(sep=" ", quoting=2, index_label=False), NAMES),
    "R's write.table with tabs": (NAMED.to_csv(sep="\t", index_label=False), NAMES),
    "integer ids": (with_first("CustomerID", SHUFFLED), list(map(str, SHUFFLED))),
    "row numbers": (with_first("nr", COUNT), COUNT),
    "leading zeros": (with_first("ID", PADDED), PADDED),
    "leading zeros under any name": (with_first("code", PADDED), PADDED),
    "an id that reads as missing": (CLEAN.replace("s3,", "NA,"), [*NAMES[:3], "NA", *NAMES[4:]]),
    "id above numeric names": (CLEAN.replace("sample,a,b,c", "id,0.1,0.5,2"), NAMES),
    "names above numeric names": (CLEAN.replace("sample,a,b,c", "name,7,1,3"), NAMES),
    "ids last, beside numeric names": (
        FRAME.set_axis([7, 1, 3], axis=1).assign(cell_id=NAMES).to_csv(index=False),
        NAMES,
    ),
    "bars and spaces in ids": (NAMED.set_axis(PROTEINS).to_csv(header=False), PROTEINS),
    "cp1252": (PLAIN.replace("a", "ä€").encode("cp1252"), None),
    "utf-16": (PLAIN.encode("utf-16"), None),
    "prose and semicolons": (NAMED.set_axis(PROSE).to_csv(sep=";", header=False), PROSE),
    "bars and decimal commas": (BARE.replace(",", "|").replace(".", ","), None),
    "a title with a word for each column": ("My own data here\n" + NAMED.to_csv(sep="\t"), NAMES),
    "a constant text": (FRAME.assign(Kind="x").to_csv(index=False), None),
    "dates": (FRAME.assign(day="3.1.2020", at="2020-01-03 12:00").to_csv(index=False), None),
    "an empty column": (FRAME.assign(note="").to_csv(index=False), None),
    "names with a copy": (NAMED.set_axis([*NAMES[1:], "s1"]).to_csv(), [*NAMES[1:], "s1"]),
    "repeated names": (CLEAN.replace("a,b,c", "a,a,A"), NAMES),
}


@pytest.mark.parametrize(("text", "ids"), READABLE.values(), ids=READABLE)
def test_same_as_a_clean_file(text, ids):
    assert_reads(save(text), ids)


# The file, its message, and the options that then read it.
ASKING = {
    "numbered columns": (pd.DataFrame(X).to_csv(index=False), "header or data", ["--header"]),
    "years": ("2019,2020,2021\n" + BARE, "header or data", ["--header"]),
    "percentages": (FRAME.assign(Up="5%").to_csv(index=False), "--ignore Up", ["--ignore=UP"]),
    "unnamed ids": (with_first("code", SHUFFLED), "--id code", ["--ignore", "1"]),
    "repeated ids": (with_first("store_id", [4] * 30), "named like an id", ["--ignore=store_id"]),
    "numbered groups": (with_first("Tier", np.arange(30) // 4), "counts up", ["--ignore=tier"]),
    "cycling numbers": (with_first("Tier", np.arange(30) % 4), "counts up", ["--ignore=tier"]),
    "ids like fractions": (with_first("id", VERSIONS), "named like an id", ["--ignore=id"]),
    "a batch size": (
        FRAME.assign(batch=[16, 64] * 15).to_csv(index=False),
        "--id batch",
        ["--ignore=batch"],
    ),
    "two samples": (with_first("patient", [0, 1] * 15), "--id patient", ["--ignore=patient"]),
    "Shift JIS": (PLAIN.replace("a", "高、").encode("cp932"), "--encoding", ["--encoding=cp932"]),
    "numeric title": ("2020\n" + PLAIN, "--skip", ["--skip=1"]),
    "a comma in one column": (
        FRAME.assign(at="1,5").to_csv(sep="\t", index=False),
        "'at' holds '1,5'",
        ["--ignore=at"],
    ),
    "short first row": ("x,1\n" + BARE, "incomplete row", ["--skip=1"]),
}


@pytest.mark.parametrize(("text", "message", "options"), ASKING.values(), ids=ASKING)
def test_doubt_is_refused_and_the_advice_works(refusal, text, message, options):
    assert message in refusal("cluster", save(text))
    assert_reads("data.csv", None, *options)


BROKEN = {
    "a total": (CLEAN + "Total,1,2,3\n", "'Total', looks like a summary"),
    "units": (CLEAN.replace("c\n", "c\n,cm,cm,kg\n"), "second header, or units"),
    "True among fractions": (PLAIN + "True,2,3\n", "'a' holds 'True' in data row 31"),
    "late typo": (PLAIN + BARE * 60 + "1,x,3\n", "'b' holds 'x' in data row 1,831"),
    "short aligned row": (saved_by_numpy(fmt="%9.3f") + "   1.0   2.0\n", "has 2: '1.0 2.0'"),
    "empty": ("", "no rows"),
    "header alone": ("a,b,c\n", "no rows"),
    "short row": (PLAIN + "1,2\n", "has 2: '1,2'"),
    "long row": (PLAIN + "1,2,3,4\n", "has 4"),
    "typo": (PLAIN + "1.2.3,2,3\n", "'a' holds '1.2.3' in data row 31"),
    "typo in the first row": ("1.5,oops,3.25\n" + BARE, "header or data"),
    "thousands beside decimal commas": (GERMAN + "x;1.234;2;3\n", "'1.234'"),
    "commas that may mark thousands": ("a\tb\n990\t1\n1,010\t2\n980\t1\n", "or thousands"),
    "unclosed quote": (PLAIN + '"1,2,3\n4,5,6\n', "has 1"),
    "ids alone": ("id\nx\ny\nz\n", "No column is left"),
    "binary": (bytes(range(256)), "not UTF-8, UTF-16 or cp1252 text"),
    "late bad byte": ((PLAIN + BARE * 60).encode() + b"\x81,2,3\n", "or cp1252 text"),
    "late letter": ((PLAIN + BARE * 60).encode() + b"\xe4,2,3\n", "holds 'ä' in data row 1,831"),
    "prices": (FRAME.assign(price="$1,200").to_csv(), "'price' holds '$1,200'"),
    "infinity": (PLAIN + "1,inf,3\n", "'b' holds 'inf' in data row 31"),
}


@pytest.mark.parametrize(("text", "message"), BROKEN.values(), ids=BROKEN)
def test_broken_tables_name_the_cause(refusal, text, message):
    assert message in refusal("cluster", save(text))


def test_an_early_bad_row_ends_the_reading_of_a_large_utf_16_file(refusal):
    name = save((PLAIN + "1,2\n" + BARE * 40_000).encode("utf-16"))
    assert "has 2: '1,2'" in refusal("cluster", name, "--encoding=utf-16")


def test_column_options():
    name = save(NAMED.assign(**{"Kind, rough": "x", "lot": PADDED}).to_csv())
    assert_reads(name, PADDED, "--id=LOT", "--ignore=Kind, rough")
    assert_reads(name, NAMES, "--columns=a,b", "--columns=4")
    assert read(save(with_first("n", COUNT)), "--no-id")[0].shape == (30, 4)


def test_one_column_and_very_many():
    np.testing.assert_array_equal(read(save(FRAME[["a"]].to_csv(index=False)))[0], X[:, :1])
    wide = pd.DataFrame(np.tile(X, 400)).add_prefix("gene ")
    np.testing.assert_array_equal(read(save(wide.to_csv(sep=";", decimal=",")))[0], wide)


@pytest.mark.parametrize("header", ["", "weight\n"])
def test_one_column_of_decimal_commas(refusal, header):
    values, _ = read(save(header + "1,5\n2,05\n3\n-0,125\n"))
    assert values.tolist() == [[1.5], [2.05], [3], [-0.125]]
    assert "--decimal , for one column" in refusal("cluster", save(header + "1,5\n2,25\n7,3\n"))
    assert read("data.csv", "--decimal=,")[0].tolist() == [[1.5], [2.25], [7.3]]


def test_two_columns_of_whole_numbers():
    text, pairs = "1,5\n4,25\n1,5\n", [[1, 5], [4, 25], [1, 5]]
    assert read(save(text), "--delimiter=,")[0].tolist() == pairs
    assert read(save(text), command="combine")[0].tolist() == pairs
    assert read(save("x,y\n" + text))[0].tolist() == pairs
    assert read(save(text + "2,-1\n"))[0].tolist() == [*pairs, [2, -1]]


@pytest.mark.parametrize("case", [str.title, str.upper, str.lower])
@pytest.mark.parametrize("header", [True, False])
def test_true_and_false_are_one_and_zero(case, header):
    frame = pd.DataFrame({"up": X[:, 0] > 0, "a": X[:, 1], "down": X[:, 2] < 0})
    values, _ = read(save(case(frame.to_csv(index=False, header=header))))
    np.testing.assert_array_equal(values, frame.astype(float))


def test_the_first_rows_do_not_limit_the_later_ones():
    text = "a,b,c,version,note\n" + "0,1.5,7,1.10,0.5\n" * 1200 + "0.25,2,1e3,1.20,see below\n"
    values, ids = read(save(text), "--id=version", "--ignore=note")
    assert values[-2:].tolist() == [[0, 1.5, 7], [0.25, 2, 1000]]
    assert ids[0][-2:] == ["1.10", "1.20"]


def test_labels_agree_across_the_blocks_of_a_large_file():
    kinds = np.repeat([2, 0, 1, 0], 5000)
    names = np.array(["a" * 300, "b" * 300, "c" * 300])[kinds]
    values, _ = read(save(pd.DataFrame({"p": names, "q": kinds}).to_csv()), command="combine")
    np.testing.assert_array_equal(values.T, [kinds, kinds])


def test_suffixes_in_upper_case_and_gzip():
    assert_reads(save(NAMED.to_csv(sep="\t"), "it's [1].TSV"), NAMES)
    assert_reads(save(gzip.compress(CLEAN.encode()), "DATA.CSV.GZ"), NAMES)


@pytest.mark.parametrize(
    ("frame", "ids"),
    [
        (FRAME, None),
        (NAMED, NAMES),
        (FRAME.rename_axis("nr"), COUNT),
        (FRAME.set_axis(range(10, 40)), list(map(str, range(10, 40)))),
        (FRAME.set_axis(SHUFFLED), list(map(str, SHUFFLED))),
        (FRAME.assign(id=pd.Categorical(PADDED)), PADDED),
    ],
)
def test_parquet(frame, ids):
    frame.to_parquet("DATA.PARQUET")
    assert_reads("DATA.PARQUET", ids)


def test_numpy_files(refusal):
    np.save("x.npy", X)
    np.save("numbered.npy", np.column_stack([np.arange(30), X]))
    np.save("flat.npy", X[:, 0])
    np.save("objects.npy", X.astype(object))
    np.savez("two.npz", X=X, y=X[:, 0])
    scipy.sparse.save_npz("sparse.npz", scipy.sparse.csr_array(X))
    assert_reads("x.npy", None)
    assert_reads("numbered.npy", COUNT)
    assert_reads("two.npz", None, "--key=X")
    assert_reads("sparse.npz", None)
    assert scipy.sparse.issparse(read("sparse.npz")[0])
    assert "--key one of: X, y" in refusal("cluster", "two.npz")
    assert "2-D" in refusal("cluster", "flat.npy")
    assert "pickles are not loaded" in refusal("cluster", "objects.npy")
    assert "used whole" in refusal("cluster", "sparse.npz", "--ignore=1")
    assert "not a label table" in refusal("combine", "sparse.npz")


def test_h5ad(refusal):
    import anndata

    runs = {"r1": pd.Categorical(["0", "1", None] * 10), "r2": [4, -1] * 15, "lot": PADDED}
    obs = pd.DataFrame(runs, index=pd.Index(NAMES, dtype=object)).astype({"lot": object})
    cells = anndata.AnnData(scipy.sparse.csr_matrix(X), obs=obs, obsm={"X_pca": X[:, :2]})
    cells.write_h5ad("cells.h5ad")
    assert_reads("cells.h5ad", NAMES)
    assert_reads("cells.h5ad", PADDED, "--id=lot")
    np.testing.assert_array_equal(read("cells.h5ad", "--key=X_pca")[0], X[:, :2])
    labels, ids = read("cells.h5ad", "--columns=r1,r2", command="combine")
    assert (labels[:3].tolist(), ids) == ([[0, 4], [1, -1], [-1, 4]], [NAMES])
    assert "one of: X_pca, X" in refusal("cluster", "cells.h5ad", "--key=umap")
    assert "obs has: r1, r2, lot" in refusal("combine", "cells.h5ad")


@pytest.mark.parametrize(
    "suffix", [".parquet", ".npy", ".npz", ".h5ad", ".xlsx", ".mtx", ".mat", ".csv.gz", ".zip"]
)
def test_a_file_that_is_not_what_its_suffix_says(refusal, suffix):
    assert f"data{suffix}" in refusal("cluster", save(CLEAN, f"data{suffix}"))


@pytest.mark.parametrize(
    ("text", "labels", "ids"),
    [
        ("a,x\nb,x\na,y\n", [[0, 0], [1, 0], [0, 1]], []),
        ("r1,r2\na,x\nb,x\na,y\n", [[0, 0], [1, 0], [0, 1]], []),
        ("1,NA\n2,3\n1,3\n", [[1, -1], [2, 3], [1, 3]], []),
        (",1\n2,3\n2,3\n", [[-1, 1], [2, 3], [2, 3]], []),
        ("p,q\n1,\n,\n1,2.0\n", [[1, -1], [-1, -1], [1, 2]], []),
        ("p,q\n1,2\n,\n1,2\n", [[1, 2], [1, 2]], []),
        ("p,cell\n1,x\n1,y\n2,z\n", [[1], [1], [2]], [["x", "y", "z"]]),
        (",0,1\n0,5,5\n1,5,6\n2,6,6\n", [[5, 5], [5, 6], [6, 6]], [["0", "1", "2"]]),
        ("p q r\n1  2\n1 3 2\n", [[1, -1, 2], [1, 3, 2]], []),
        ("sample,q\n4,2\n4,2\n5,3\n", [[2], [2], [3]], [["4", "4", "5"]]),
        ("p,note\n1,seen\n1,\n2,seen\n", [[1], [1], [2]], []),
        ("p,q\n1,−1\n1,0\n2,0\n", [[1, -1], [1, 0], [2, 0]], []),
        ("p,q\n1,0\n1,0\n2,1a\n", [[1, 0], [1, 0], [2, 1]], []),
        ("p,q\n1,0\n1,0\n2,4+\n", [[1, 0], [1, 0], [2, 1]], []),
        ("cluster_id,q\n1,2\n1,2\n2,3\n", [[1, 2], [1, 2], [2, 3]], []),
    ],
)
def test_label_tables(text, labels, ids):
    values, found = read(save(text), command="combine")
    assert (values.tolist(), found) == (labels, ids)


def test_sorted_years_are_a_feature():
    values, ids = read(save(with_first("year", 1990 + np.arange(30) // 4)))
    assert (values.shape, ids) == ((30, 4), [])


def test_noise_and_gaps_abstain_among_text_labels():
    values, _ = read(save("p,q\nT,1\n-1,1\nNA,1\n,2\nT,2\nB,2\n"), command="combine")
    assert (values[:, 0] < 0).tolist() == [False, True, True, True, False, False]
    assert values[0, 0] == values[4, 0] != values[5, 0]


@pytest.mark.parametrize("cell", ["#REF!", "(1)", "1-", "?"])
def test_a_slip_among_numbered_clusters_is_no_cluster(refusal, cell):
    assert f"holds {cell!r}" in refusal("combine", save(f"p,q\n1,0\n1,{cell}\n2,0\n2,1\n"))


def test_an_array_of_labels_loses_only_its_id():
    labels = np.arange(60).reshape(30, 2) % 3
    np.save("plain.npy", labels)
    np.save("numbered.npy", np.column_stack([labels, SHUFFLED]))
    for name in ("plain.npy", "numbered.npy"):
        np.testing.assert_array_equal(read(name, command="combine")[0], labels)


def test_features_are_not_labels(refusal):
    assert "coassoc cluster" in refusal("combine", save(CLEAN))


def test_every_level_of_a_pandas_index_is_an_id():
    values, ids = read(save(FRAME.set_index([np.arange(30) // 10, np.arange(30) % 10]).to_csv()))
    np.testing.assert_array_equal(values, X)
    assert ids == [sorted("012" * 10), COUNT[:10] * 3]


@pytest.mark.parametrize("ids", [NAMES, COUNT])
def test_an_id_with_a_copy_is_not_a_labeling(refusal, ids):
    table = pd.DataFrame({"cell_id": [*ids[:-1], ids[0]], "run": [0, 1, 2] * 10})
    assert "--id cell_id" in refusal("combine", save(table.to_csv(index=False)))
    assert read("data.csv", "--id=cell_id", command="combine")[0].shape == (30, 1)


def test_patterns_pick_columns_unless_a_name_matches():
    frame = NAMED.set_axis(["PC1", "PC2", "pc[3]"], axis=1).assign(umap_1=1.5, umap_2=2.5)
    assert_reads(save(frame.to_csv()), NAMES, "--columns=pc*")
    assert_reads("data.csv", NAMES, "--columns=PC?,pc[3]")
    assert_reads("data.csv", NAMES, "--ignore=umap_[12]")


@pytest.mark.parametrize(("n_cells", "decimal"), [(1400, "."), (1400, ","), (20_000, ".")])
def test_measurements_do_not_vote(refusal, capsys, n_cells, decimal):
    rng = np.random.default_rng(0)
    runs = {"coarse": rng.integers(16, size=n_cells), "fine": rng.integers(300, size=n_cells)}
    measured = {"n_genes": rng.integers(200, 3000, n_cells), "mito": rng.random(n_cells).round(2)}
    name = save(pd.DataFrame(measured | runs).to_csv(sep=";", decimal=decimal))
    assert "--ignore n_genes,mito" in refusal("combine", name)
    values, _ = read(name, "--ignore=n_genes,mito", command="combine")
    np.testing.assert_array_equal(values.T, list(runs.values()))
    assert read(name, "--columns=n_genes", command="combine")[0].shape == (n_cells, 1)
    assert "'n_genes' votes, though" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["0", "1,0", "1,1", "1,10", "-1"], [1, 2, 3, 4, -1]),
        (["0", "1.1", "1.10", "1.2"], [0, 1, 2, 3]),
        (["T cell", "T\xa0cell", "t  CELL ", "T cell\u200b", "B cell"], [1, 1, 1, 1, 0]),
        (["na\xefve", "nai\u0308ve", "\xa0", "N/A", "old"], [2, 2, -1, -1, 3]),
        (["AA", "Aa", "a", "A"], [1, 2, 3, 0]),
    ],
)
def test_labels_are_told_apart_as_a_reader_would(cells, labels):
    name = save(pd.DataFrame({"run": cells * 4, "other": 1}).to_csv(index=False, quoting=1))
    assert read(name, command="combine")[0][:, 0].tolist() == labels * 4


def test_many_genes_that_never_repeat_get_one_line(capsys):
    counts = np.random.default_rng(0).integers(10**5, size=(30, 1000))
    values, _ = read(save(pd.DataFrame(counts).add_prefix("g").to_csv(index=False)))
    np.testing.assert_array_equal(values, counts)
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,", "'."])
def test_thousands_are_read_where_a_cell_shows_them(marks):
    text = "a;b\n0.5;1,234.5\n1.5;12\n2.25;-1,010\n".translate(str.maketrans(",.", marks))
    assert read(save(text))[0].tolist() == [[0.5, 1234.5], [1.5, 12], [2.25, -1010]]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "Null", "?"])
def test_a_gap_among_features_is_nan(gap):
    values, _ = read(save(PLAIN + f"1,{gap},3\n"))
    np.testing.assert_array_equal(values, [*X, [1, np.nan, 3]])
