"""Watching a whole program. The rules and the reports are in C; this feeds them and collects them.

Only recorder.py, and some of the modules that it imports, import PyTorch.
"""
