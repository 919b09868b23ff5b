"""Training methods declared as stages and steps, and the code that runs them inside fairseq's training loop."""
