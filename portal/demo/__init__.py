"""A believable estate with a month of history, for `berth demo`."""
