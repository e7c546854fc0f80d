"""The order form, the order's page and the list of orders."""
