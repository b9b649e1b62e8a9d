"""What every layer passes around: images, labelled data sets, detections and explanations."""
