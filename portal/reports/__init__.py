"""The report of cost, use and waste, and saved reports."""
