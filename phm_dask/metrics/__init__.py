"""Matching detections to ground truth, and average precision."""
