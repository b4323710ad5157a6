"""Time the command line's reading of files beside pandas: python -m bench.reading [WORD ...]

Times are the least CPU time of three calls, without imports. pandas is told the dialect, and
its time includes making the matrix. Words pick the jobs whose names hold one of them.
Needs polars and openpyxl.
"""

import contextlib
import io
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from coassoc.cli.arguments import build_parser
from coassoc.cli.files import read_file


def with_ids(values):
    ids = pl.Series("id", [f"s{row}" for row in range(len(values))])
    return pl.DataFrame(values, orient="row").insert_column(0, ids)


def fractions(rng, shape):
    return with_ids(rng.normal(size=shape).round(4))


def counts(rng, shape):
    return with_ids(rng.negative_binomial(2, 0.02, shape))


def labels(rng, shape):
    return with_ids(rng.integers(20, size=shape))


def customers(rng, shape):
    words = pl.Series(["north", "south", "east", "west", "centre"])
    texts = {f"text_{at}": words.gather(rng.integers(5, size=shape[0])) for at in range(4)}
    return fractions(rng, (shape[0], shape[1] - 4)).with_columns(**texts)


JOBS = {  # what makes the table, its shape, the suffix, and the command with its options
    "150 x 4": (fractions, (150, 4), ".csv", "cluster"),
    "200,000 x 50": (fractions, (200_000, 50), ".csv", "cluster"),
    "500 x 5,000": (fractions, (500, 5000), ".csv", "cluster"),
    "100 x 20,000 counts": (counts, (100, 20_000), ".csv", "cluster"),
    "20,000 x 100 counts, transposed": (counts, (20_000, 100), ".csv", "cluster --transpose"),
    "300,000 x 16, four of text": (customers, (300_000, 16), ".csv", "cluster"),
    "500,000 x 20 labels": (labels, (500_000, 20), ".csv", "combine"),
    "200,000 x 50, Parquet": (fractions, (200_000, 50), ".parquet", "cluster"),
    "5,000 x 30, workbook": (fractions, (5000, 30), ".xlsx", "cluster"),
}
FORMATS = {  # how each is written, and how pandas reads it
    ".csv": (pl.DataFrame.write_csv, partial(pd.read_csv, index_col=0)),
    ".parquet": (pl.DataFrame.write_parquet, lambda path: pd.read_parquet(path).set_index("id")),
    ".xlsx": (
        lambda table, path: table.to_pandas().to_excel(path, index=False),
        partial(pd.read_excel, index_col=0, engine="calamine"),
    ),
}


def with_pandas(path):
    return FORMATS[path.suffix][1](path).select_dtypes("number").to_numpy()


def seconds(call):
    times = []
    for _ in range(3):
        start = time.process_time()
        with contextlib.redirect_stderr(io.StringIO()):
            call()
        times.append(time.process_time() - start)
    return f"{min(times):.2g}"


def main(words):
    print("| Table | coassoc | pandas |\n| --- | --- | --- |")
    for name, (make, shape, suffix, command) in JOBS.items():
        if words and not any(word in name for word in words):
            continue
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, f"table{suffix}")
            FORMATS[suffix][0](make(np.random.default_rng(0), shape), path)
            options = build_parser().parse_args([*command.split(), str(path), "-o", "out.csv"])
            calls = partial(read_file, options), partial(with_pandas, path)
            print(f"| {name} | {' | '.join(map(seconds, calls))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
