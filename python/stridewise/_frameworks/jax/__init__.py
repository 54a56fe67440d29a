"""The adapter for JAX, which listens to the taps."""
