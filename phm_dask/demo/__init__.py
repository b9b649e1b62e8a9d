"""The whole job on generated scenes."""
