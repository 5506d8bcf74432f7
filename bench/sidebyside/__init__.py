"""The parts of the side-by-side benchmark; `peers.py` is its entry point."""
