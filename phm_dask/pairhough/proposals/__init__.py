"""The first stage: sources of rough boxes. `voter` runs `pairs`, `table` and `modes` in turn."""
