import numpy as np
import torch

from dht4rec.model import Item
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.item_table import build_item_table
from dht4rec.training.counting.item_tokens import ItemTokens
from dht4rec.training.fit.item_embedding import ItemEmbedding

SIZES = tuple(map(str, range(40)))
ITEMS = [
    Item(
        str(number),
        "Red mug",
        ("Cups",),
        attributes={"brand=": brand, "sizes": SIZES, "price": 3, "sku": f"s{number}"},
    )
    for number, brand in enumerate(["Acme", "Acme", "Bolt", "Bolt"])
]


def trained():
    """The ids' vectors are still zero, so each item's vector is that of its content."""
    torch.manual_seed(0)
    tokens = ItemTokens(ITEMS)
    embedding = ItemEmbedding(tokens, tokens.commonest(100), width=8, id_dropout=0, sparse=False)
    vectors, biases = (each.numpy() for each in embedding.everything())
    table = build_item_table(ITEMS, vectors, biases, np.ones(len(ITEMS), np.float32))
    return vectors, Catalogue(table, embedding.content_tables())


def vector_of(catalogue, item_id):
    return catalogue.vectors_at(catalogue.rows_of([item_id]))[0]


def test_an_added_item_gets_the_vector_that_training_would_give_its_attributes():
    vectors, catalogue = trained()
    assert not np.allclose(vectors[0], vectors[2])
    catalogue = catalogue.updated([Item("new", "Red mug", ("Cups",), attributes=ITEMS[0].attributes)])
    np.testing.assert_allclose(vector_of(catalogue, "new"), vectors[0], atol=1e-7)
    catalogue = catalogue.updated([Item("new", attributes={"brand=": "Bolt"})])
    np.testing.assert_allclose(vector_of(catalogue, "new"), vectors[2], atol=1e-7)


def test_only_a_change_to_an_attribute_that_was_learned_makes_a_vector_again():
    catalogue = trained()[1].updated([Item("new", attributes={"brand=": "Acme"})])
    assert catalogue.has_vector[-1]
    assert catalogue.updated([Item("new", attributes={"price": 4, "sku": "s9"})]).added is catalogue.added
    assert not catalogue.updated([Item("new", attributes={"brand=": None})]).has_vector[-1]
