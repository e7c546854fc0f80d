"""The one report: daily sums of charges and runs, questions to them, and saved and mailed reports."""
