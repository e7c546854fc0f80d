"""What tenants do for themselves: projects, people, service accounts, tokens and quota."""
