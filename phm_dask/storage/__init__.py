"""Models on disk: the declared schema, its migrations, and the zarr container."""
