"""Resend's sending API, so that its SDKs can call us. `providers/resend.py` is for when we call Resend."""
