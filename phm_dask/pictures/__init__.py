"""Pictures for people to look at: RGB arrays, with no files and no Dask."""
