"""Fitting the dense votes: augmented patches with their targets, and the network."""
