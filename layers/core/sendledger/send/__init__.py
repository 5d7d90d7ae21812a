"""Making a send call: the lease, the decision before it, and what its reply means."""
