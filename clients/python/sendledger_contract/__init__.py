"""What the API takes and gives, and the checks that need no stack. The client and the service share it."""
