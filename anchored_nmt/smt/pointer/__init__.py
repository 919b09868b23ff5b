"""The pointer network, which guides the stack decoder. It runs without torch."""
