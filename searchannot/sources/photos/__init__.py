"""What photo managers and cameras record of a picture, in it or beside it."""
