"""The adapter for NumPy. It is imported only after the program has imported NumPy."""
