"""Dask graphs. A laptop and a cluster run the same ones."""
