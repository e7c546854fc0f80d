"""A price and a start time before ordering."""
