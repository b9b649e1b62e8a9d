"""Oriented boxes: their geometry, IoU and non-maximum suppression."""
