"""Back ends run what the engine placed. `registry.backend_for` gives a pool's."""
