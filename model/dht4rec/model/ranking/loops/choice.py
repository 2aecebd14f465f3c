"""Which of the two a recommender uses."""

from dht4rec.model.ranking.loops.plain import Loops
from dht4rec.model.runtimes.base import Runtime


def loops_beside(runtime: Runtime) -> Loops:
    """Numba takes memory, so it is imported only where the network has loaded it already."""
    if runtime.backend != "compiled":
        return Loops()
    from dht4rec.model.ranking.loops.compiled import CompiledLoops

    return CompiledLoops()
