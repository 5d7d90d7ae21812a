"""Where facts come from: polls, sweeps, feeds and SES's events."""
