"""What the agent suite and the backend comparison share."""
