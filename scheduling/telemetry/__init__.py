"""What GPUs really do: readings, health, idle eviction and right-sizing."""
