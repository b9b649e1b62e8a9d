"""Scoring detections and classifications against the truth."""
