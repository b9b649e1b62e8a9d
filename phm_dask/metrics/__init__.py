"""Matching detections to ground truth, average precision, and ROC curves."""
