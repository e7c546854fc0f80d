"""What-if planning over the portal's rows: its history, uploaded traces, and the workload profile."""
