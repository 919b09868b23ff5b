"""A local page on which to translate and correct, and LibreTranslate's API."""
