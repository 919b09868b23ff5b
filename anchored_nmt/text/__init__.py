"""Tokenisation, sentence splitting, truecasing and language codes."""
