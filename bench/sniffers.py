"""Score other readers on the text files of tests/cli/test_reading.py: python -m bench.sniffers

A readable file is right if its three columns of numbers come back whole. A broken one, or one
whose first row is in doubt, should be refused. Needs duckdb and clevercsv.
"""

import csv
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import clevercsv
import duckdb
import numpy as np
import pandas as pd

from coassoc.cli.dialect import find_delimiter
from tests.cli.test_reading import ASKING, BROKEN, READABLE, X

# The cases that are a reader's to refuse: about rows and headers, not about ids or stray text.
TO_REFUSE = (
    "numbered columns",
    "years",
    "short first row",
    "typo in the first row",
    "units",
    "short row",
    "long row",
    "short aligned row",
    "unclosed quote",
)


def with_duckdb(path, **told):
    return duckdb.read_csv(str(path), **told).df()


def with_duckdb_told(path):
    """Take its best case: our delimiter, aligned spaces closed up, and the better decimal mark."""
    lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    if (mark := find_delimiter(lines)).startswith(" "):
        path.write_text("".join(" ".join(line.split()) + "\n" for line in lines), "utf-8")
    tables = [with_duckdb(path, sep=mark[0], decimal=decimal) for decimal in ".,"]
    return max(tables, key=lambda table: table.select_dtypes("number").shape[1])


def with_python(path):
    has_header = csv.Sniffer().has_header(path.read_text("utf-8-sig"))
    return pd.read_csv(path, sep=None, engine="python", header=0 if has_header else None)


READERS = {
    "DuckDB": with_duckdb,
    "DuckDB, told the delimiter and decimal mark": with_duckdb_told,
    "CleverCSV and pandas": clevercsv.read_dataframe,
    "csv.Sniffer and pandas": with_python,
}


def outcome(read, text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data.csv")).write_text(text, "utf-8", newline="")
        try:
            columns = read(path).dropna(how="all").select_dtypes("number").to_numpy(float).T
        except Exception:  # each has its own
            return "refused"
    found = (any(np.array_equal(column, own) for column in columns) for own in X.T)
    return "right" if all(found) else "misread"


def main():
    warnings.simplefilter("ignore")
    readable = [text for text, _ in READABLE.values() if isinstance(text, str)]
    doubtful = [(ASKING | BROKEN)[name][0] for name in TO_REFUSE]
    print(f"| Reader | Right, of {len(readable)} | Misread | Refused, of {len(doubtful)} |")
    print("| --- " * 4 + "|")
    for name, read in READERS.items():
        good, bad = (Counter(outcome(read, text) for text in s) for s in (readable, doubtful))
        print(f"| {name} | {good['right']} | {good['misread']} | {bad['refused']} |")


if __name__ == "__main__":
    main()
