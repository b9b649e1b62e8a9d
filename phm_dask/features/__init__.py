"""Key points, HOG and other descriptors, and codebooks, shared by both methods."""
