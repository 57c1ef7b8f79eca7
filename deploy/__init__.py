"""Scripts that check the deployment files."""
