"""Fitting the ranker: samples of boxes, their targets, MLPs and linear SVMs."""
