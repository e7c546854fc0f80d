"""An order's way, from admission to its end."""
