"""Build the virtual environments in which checks run."""
