"""Summaries, plots and reports of what runs recorded."""
