"""The adapter for Keras 3, on each backend: its layers, models, losses and trainers."""
