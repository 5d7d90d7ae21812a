"""Resend's sending API, so that its SDKs can call us. Our calls to Resend are under `providers/`."""
