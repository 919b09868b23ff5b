"""The Engine protocol, its implementations, and the selection among them."""
