"""The formats of other tools and of public data sets, one module a format."""
