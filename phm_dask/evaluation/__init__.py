"""How good detections and classifications are, and reports that show why."""
