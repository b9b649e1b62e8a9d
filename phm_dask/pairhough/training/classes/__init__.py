"""What each class's labels and appearance say: headings, symmetry, sizes and views."""
