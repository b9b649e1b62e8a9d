"""Turned boxes, their overlap, and the records built on them."""
