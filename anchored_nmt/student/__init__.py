"""A mask-predict student (Ghazvininejad et al. 2019), which writes all of a sentence's tokens at once."""
