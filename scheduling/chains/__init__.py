"""Chains: jobs that are ordered together, and run one after another."""
