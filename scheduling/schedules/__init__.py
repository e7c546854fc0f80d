"""Schedules: a template that is ordered again and again, at the times of a cron expression."""
