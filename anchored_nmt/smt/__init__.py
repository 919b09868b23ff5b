"""Phrase-based statistical machine translation: the phrase table, language models and stack decoder."""
