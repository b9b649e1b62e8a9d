"""The Pair Hough Model: kernels and per-image functions, with no Dask and no files."""
