"""Everything that is read or written but models: images, labels, settings and results."""
