"""Trains the built-in upscalers. README.md in this folder is their model card."""
