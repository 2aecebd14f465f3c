"""Why each item is in its list: `causes.py` finds out, and `wording.py` says it."""
