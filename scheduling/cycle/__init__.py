"""The live cycle: rows become a snapshot, and the engine's decisions become rows."""
