"""Typed settings, and how they are read from files, the command line and keywords."""

from phm_dask.settings.loader import changed_after_training, load_settings
from phm_dask.settings.root import Settings

__all__ = ["Settings", "changed_after_training", "load_settings"]
