"""Webhooks: `accounts.events` fills the outbox, and this package keeps and empties it."""
