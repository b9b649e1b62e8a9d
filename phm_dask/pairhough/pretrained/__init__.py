"""The optional last stage: a pretrained network rescores and moves the best candidates."""
