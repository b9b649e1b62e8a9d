"""The graphs that train a Pair Hough model."""
