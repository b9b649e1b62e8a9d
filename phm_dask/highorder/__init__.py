"""Invariant high-order features: kernels and per-image functions, with no Dask and no files."""
