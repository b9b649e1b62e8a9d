"""Training images with their ground truth, and their augmentation."""
