"""The fault harness: a seeded load, the faults that it runs under, and what must hold afterwards."""
