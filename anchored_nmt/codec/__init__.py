"""Raw text to token ids and back: sentences, anchoring, placeholders and case."""
