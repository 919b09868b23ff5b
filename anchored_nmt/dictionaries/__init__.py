"""The demo's dictionary and the catalogue of public ones."""
