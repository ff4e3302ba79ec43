"""How an answer is admitted, computed and sent, whichever route planned it."""
