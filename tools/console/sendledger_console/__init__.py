"""The web console. It knows the stack only through the client, and so has just the user's own rights."""
