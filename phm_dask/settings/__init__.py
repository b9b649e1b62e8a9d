"""Typed settings. `phm_dask.files.config` reads them from files, the command line and keywords."""

from phm_dask.settings.root import Settings

__all__ = ["Settings"]
