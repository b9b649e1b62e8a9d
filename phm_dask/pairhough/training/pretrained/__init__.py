"""Fitting the stage of a pretrained network to the out-of-fold candidates of a finished model."""
