"""The applications under test. Each module runs in its framework's own environment."""

# Python's own exit code for a crash, 1, is also the guard's for a violation.
CRASHED = 70
