"""From an encoded image to scored windows: by exemplar votes, or by the subwindow search."""
