"""Runs placements on a Kubernetes cluster. Berth chooses the nodes, and the cluster's scheduler binds."""
