"""The network and ranking's loops as machine code for a CPU, by way of Numba. `network.py` mirrors `model/network/`."""
