"""What we tell the application."""
