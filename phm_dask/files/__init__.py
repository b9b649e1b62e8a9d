"""Everything that is read or written: images, labels, results and models."""
