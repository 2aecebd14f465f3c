"""The few steps that take most of ranking's time, in NumPy (`plain.py`) and as machine code (`compiled.py`)."""
