"""NVML, kept in a child process: a call on a lost GPU can hang or crash whoever makes it."""
