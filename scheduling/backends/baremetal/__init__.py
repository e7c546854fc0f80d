"""Hosts outside Kubernetes: containers through `berth-agent`, and whole machines through Redfish."""
