"""The sandboxed renderer, in a process of its own."""
