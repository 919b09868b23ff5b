"""Preprocessing: from a user's files to the data directory that training reads."""
