"""The second stage: from rough boxes to well-placed ones, each with a class and evidence."""
