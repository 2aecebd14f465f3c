"""Compile everything now, so that no start has to: python -m dht4rec.model.runtimes.compiled"""

from dht4rec.model.runtimes.compiled.ranking import compile_ranking
from dht4rec.model.runtimes.compiled.runtime import compile_network

if __name__ == "__main__":
    compile_network()
    compile_ranking()
