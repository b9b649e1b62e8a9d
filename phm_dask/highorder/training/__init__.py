"""The stages of weak training. `phm_dask.graphs.highorder.train` runs them in order."""
