"""Drawing of boxes, explanations and contact sheets."""
