"""An adapter for each library of tensors. base.py says what an adapter has, and lists them."""
