"""Dynamic Resource Allocation: reads the cards that a driver publishes, and claims the ones that Berth chose."""
