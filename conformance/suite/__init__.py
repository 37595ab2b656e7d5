"""Runs real agents under `genaiguard run`, and compares each total with the bill."""
