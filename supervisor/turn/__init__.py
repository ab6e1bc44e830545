"""The steps of one turn, in the order that `loop.py` takes them."""
