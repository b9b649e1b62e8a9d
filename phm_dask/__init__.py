"""Find objects at any rotation and scale in large image collections."""
