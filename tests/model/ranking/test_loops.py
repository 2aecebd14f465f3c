import numpy as np
import pytest
from dht4rec.model.catalogue.positions import scratch_by_row
from dht4rec.model.runtimes.compiled.neighbours import CompiledNeighbourTable

from dht4rec.model import Recommender
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.retrieval.selection import Filter, Selection
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable
from tests.support.models import link_table, random_model, random_second_stage, write_model


@pytest.mark.parametrize("seed", range(30))
def test_it_sums_what_numpy_does(seed):
    random = np.random.default_rng(seed)
    # Strengths of 0 and 1 make ties, rows from 100 on came after training, and the last 20 of the table have no links.
    links = {
        row: {other: random.integers(2, size=len(RELATIONS)) for other in random.permutation(100)[: row % 40]}
        for row in range(80)
    }
    tables = (plain := link_table(NeighbourTable, links)), CompiledNeighbourTable(plain)
    catalogue = Catalogue(random_model().table, None).with_ids(["new", "newer"])
    owners = random.integers(102, size=1 + seed)[::-1]
    rows, excluded = random.permutation(102)[: 3 * seed], random.integers(102, size=seed)
    selection = Selection(5, Filter(catalogue, random.random(102) < 0.8), excluded)
    weights = random.random((3, len(owners) + 2))[:, : len(owners)]

    expected_totals = plain.totals(catalogue, owners, selection)
    expected_sums = plain.weighted_sums(catalogue, owners, weights, rows)
    for table in tables:
        scratch_by_row(catalogue)[:] = random.integers(-(2**62), 2**62)
        assert np.array_equal(table.totals(catalogue, owners, selection), expected_totals)
        assert table.weighted_sums(catalogue, owners, weights, rows) == pytest.approx(
            expected_sums, abs=1e-12
        )


@pytest.mark.parametrize("backend", ["compiled", "onnx"])
def test_the_table_is_compiled_beside_the_compiled_network_alone(tmp_path, backend):
    model = Recommender.load(write_model(tmp_path, parts=random_second_stage()), backend=backend)._model
    assert isinstance(model.part(NeighbourTable), CompiledNeighbourTable) == (backend == "compiled")
