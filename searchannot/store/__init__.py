"""A collection on disk: immutable segments, fitted models, and one manifest that names them."""
