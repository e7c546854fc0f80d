"""Calendar holds on particular devices, and maintenance windows."""
