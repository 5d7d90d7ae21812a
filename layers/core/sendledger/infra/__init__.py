"""What every layer stands on: AWS clients, the clock, queues, events and logs."""
