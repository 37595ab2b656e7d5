"""Sends traces to real backends with and without the guard, and reads their totals."""
