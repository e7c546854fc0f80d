"""What-if planning and the workload profile, for operators."""
