"""LitServe on the ONNX file, with one Redis round trip for a batch and the same cache of vectors."""

import litserve
import redis

from benchmarks.serving.peer_protocol import Body, history_key, query_of, recommender_on, reply_of
from dht4rec.model.artifacts import versions
from dht4rec.model.artifacts.manifest import read_manifest
from dht4rec.model.recommender import DEFAULT_CACHE_SIZE
from dht4rec.model.runtimes.opening import open_backend
from dht4rec.model.trained.model import TrainedModel


class RecommendApi(litserve.LitAPI):
    def __init__(self, model, store, batch, batch_timeout):
        super().__init__(max_batch_size=batch, batch_timeout=batch_timeout, api_path="/recommend")
        self.model_folder = model
        self.store_url = store

    def setup(self, device):
        folder = versions.resolve(self.model_folder)
        trained = TrainedModel.load(folder, manifest := read_manifest(folder))
        runtime, _ = open_backend(folder, manifest, trained.table, "onnx", "cpu", threads=1)
        self.recommender = recommender_on(runtime, trained, cache_size=DEFAULT_CACHE_SIZE)
        self.store = redis.Redis.from_url(self.store_url)

    def decode_request(self, request):
        return Body.model_validate(request)

    def predict(self, bodies):
        if isinstance(bodies, Body):
            return self.predict([bodies])[0]
        histories = self.store.mget([history_key(body.user_id) for body in bodies])
        return self.recommender.recommend_batch(list(map(query_of, bodies, histories)))

    def encode_response(self, recommendation):
        return reply_of(recommendation)
