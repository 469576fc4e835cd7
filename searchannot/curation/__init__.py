"""A curator's decisions, and the pictures that they have confirmed."""
