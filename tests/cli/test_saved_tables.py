"""Tables as their users save them: tick boxes, vectors, annotated genes and numbered samples."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

GROUPS = np.arange(30) % 3
VALUES = (9 * np.eye(8)[GROUPS] + np.random.default_rng(0).normal(size=(30, 8))).round(3)
TABLE = pd.DataFrame(VALUES).add_prefix("s")
GENES = TABLE.add_prefix("G", axis=0)


@pytest.mark.parametrize("options", [["--no-id"], ["--columns", "s*,id"]])
def test_columns_that_are_said_to_be_no_ids_are_used_beside_categories(run, options):
    TABLE.assign(id=range(30), shop_id=np.array(list("abc"))[GROUPS]).to_csv("t.csv", index=False)
    status, messages, rows = run("cluster", "t.csv", *options)
    assert (status, rows[0]) == (0, ["cluster", "confidence"])
    assert "encoded 'shop_id'" in (said := " ".join(messages))
    assert "an id" not in said


def test_a_tick_box_is_a_feature(run):
    TABLE.assign(ticked=np.where(GROUPS == 0, "x", "")).to_csv("t.csv", index=False)
    assert "encoded 'ticked'" in " ".join(run("cluster", "t.csv").messages)


def test_a_column_of_vectors_gives_a_feature_for_each_place(matrix_of):
    table = pd.DataFrame({"vector": list(VALUES), "id": GENES.index, "x": VALUES[:, 0]})
    table.to_parquet("t.parquet")
    assert_allclose(matrix_of("t.parquet", "--columns", "vector").values, VALUES)
    assert matrix_of("t.parquet", "--ignore", "vector").names == ["x"]
    table.assign(vector=[*VALUES[:-1], VALUES[-1, :5]]).to_parquet("t.parquet")
    with pytest.raises(ValueError, match="row 30 has 5"):
        matrix_of("t.parquet")
    TABLE.assign(image=b"\xff").to_parquet("t.parquet")
    with pytest.raises(ValueError, match="--ignore image"):
        matrix_of("t.parquet")


@pytest.mark.parametrize("notes", [["Entrez_Gene_Id"], ["gene"], ["Chr", "Start", "End", "Length"]])
def test_numbers_that_describe_the_genes_are_no_samples(matrix_of, notes):
    about = pd.DataFrame(dict.fromkeys(notes, np.arange(30) ** 2 + 7), GENES.index)
    about.join(GENES).rename_axis("Hugo_Symbol").to_csv("t.csv")
    matrix = matrix_of("t.csv", "--transpose")
    assert_allclose(matrix.values, VALUES.T)
    assert matrix.names == GENES.index.tolist()


def test_a_column_of_totals_is_no_sample(matrix_of):
    GENES.assign(Total=VALUES.sum(axis=1)).to_csv("t.csv")
    with pytest.raises(ValueError, match="--ignore Total"):
        matrix_of("t.csv", "--transpose")
    assert_allclose(matrix_of("t.csv", "--transpose", "--ignore", "Total").values, VALUES.T)


def test_the_numbers_of_samples_are_not_read_as_a_gene(matrix_of):
    text = GENES.set_axis([1043, 1007, 2210, 1311, 998, 1500, 1502, 3004], axis=1).to_csv()
    Path("t.csv").write_text(f"gene{text}")
    assert_allclose(matrix_of("t.csv", "--transpose").values, VALUES.T)
    Path("t.csv").write_text(f"analyte{text}")
    with pytest.raises(ValueError, match="header or data"):
        matrix_of("t.csv", "--transpose")
