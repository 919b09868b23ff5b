"""Language identification from the user's own corpora and dictionary."""
