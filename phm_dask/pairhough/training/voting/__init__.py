"""Fitting the pair votes: key points, codebook, voting table and bandwidth."""
