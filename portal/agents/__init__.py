"""The routes that `berth-agent` calls. They take its credentials, never a person's."""
