"""Private services for tests and benchmarks. All listen on loopback and vanish with their block."""
