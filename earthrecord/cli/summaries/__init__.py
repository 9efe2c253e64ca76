"""What the commands print when they end."""
