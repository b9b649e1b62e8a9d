"""What both methods share at detection time: the model protocol, calibration, NMS and ranges."""
