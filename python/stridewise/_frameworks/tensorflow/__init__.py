"""The adapter for TensorFlow: its ops, eager and traced, its variables and tf.data."""
