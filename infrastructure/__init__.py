"""The source of template.yaml. `assemble.py` is its table of contents."""
