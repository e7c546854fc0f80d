"""Reads series from GPU exporters and Prometheus."""
