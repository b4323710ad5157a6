"""The rows of X, wherever they lie: in memory, streamed, or in a Dask array."""
