"""Data in shards of rows: Dask arrays, and host arrays that are streamed.

Dask itself is imported only once a Dask array is passed.
"""
