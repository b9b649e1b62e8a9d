"""Key points, descriptors and codebooks, shared by both methods."""
