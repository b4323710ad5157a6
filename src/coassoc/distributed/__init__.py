"""Row-chunked Dask arrays. Dask itself is imported only once such an array is passed."""
