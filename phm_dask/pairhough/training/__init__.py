"""The steps of training, each on one image or on a bounded sample."""
