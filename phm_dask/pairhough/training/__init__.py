"""The steps of training, a folder for each stage. `phm_dask.graphs.pairhough.train` runs them.

1. `scenes`: which images and objects to learn from, and their augmentation.
2. `classes`: each class's headings, symmetry, sizes and views.
3. `voting`: key points, the codebook, the voting table and its bandwidth.
4. `ranking`: samples of boxes, and the MLPs and SVMs that are fitted to them.
5. `validation`: out-of-fold predictions, for hard negatives, calibration and the quality estimate.
"""
