"""The adapter for PyTorch. It is imported only after the program has imported PyTorch."""
