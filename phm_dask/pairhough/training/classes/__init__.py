"""What each class's labels and appearance say: headings, symmetry, sizes and views.

`statistics` is the entry. `headings` chooses between keeping labels, aligning oriented boxes, and
`discovery` from axis-aligned ones, for which `survey` weighs the evidence and `outline` fits sides.
"""
