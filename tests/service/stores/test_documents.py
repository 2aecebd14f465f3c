import pytest

from dht4rec.model.errors import InputError
from dht4rec.service.stores import documents

pytestmark = pytest.mark.anyio


async def test_the_revision_tells_a_reader_of_each_change_and_of_nothing_else(store):
    assert (await store.read_documents()).of("scenario") == {}
    await store.put_document("scenario", "home:é", {"k": 3})
    await store.put_document("experiment", "home:é", {"arms": []})
    first = await store.read_documents()
    assert first.by_kind == {"scenario": {"home:é": {"k": 3}}, "experiment": {"home:é": {"arms": []}}}
    assert not await store.delete_document("scenario", "revision")
    assert (await store.shared_changes(None)).documents_revision == first.revision
    assert await store.delete_document("scenario", "home:é")
    second = await store.read_documents()
    assert second.by_kind == {"experiment": {"home:é": {"arms": []}}}
    assert (await store.shared_changes(None)).documents_revision == second.revision != first.revision


async def test_documents_are_limited_in_size_and_number(store, monkeypatch):
    monkeypatch.setattr(documents, "MAX_DOCUMENTS", 2)
    for name in "aba":
        await store.put_document("scenario", name, {})
    with pytest.raises(InputError, match="at most 2"):
        await store.put_document("scenario", "c", {})
    with pytest.raises(InputError, match="bytes"):
        await store.put_document("scenario", "a", {"filter": "x" * documents.MAX_DOCUMENT_BYTES})
    assert (await store.read_documents()).of("scenario") == {"a": {}, "b": {}}
