"""The operators' pages and routes: the fleet, the queue, the inbox, quotas and the first run."""
