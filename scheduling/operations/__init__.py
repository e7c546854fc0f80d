"""What operators do to the fleet, and what waits for them."""
