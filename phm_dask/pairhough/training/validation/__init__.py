"""Out-of-fold predictions: hard negatives, calibration and the estimate of quality."""
