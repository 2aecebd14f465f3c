"""The servers that dht4rec is compared with. Run as a script, this is one of them.

They use dht4rec's own Recommender and history decoder, so they differ from the service only in how they
serve. They do less than it does: no metrics, access check, limits or catalogue.
"""

import argparse
from pathlib import Path

import redis
import uvicorn
from fastapi import FastAPI, Response
from pydantic_core import to_json

from benchmarks.serving.peer_protocol import Body, history_key, query_of, recommender_on, reply_of
from dht4rec.model.artifacts import versions

HOST = "127.0.0.1"


def run_empty(options):
    app = FastAPI()

    @app.post("/recommend")
    async def recommend(body: Body):
        return Response(b'{"items":[]}', media_type="application/json")

    run_uvicorn(app, options)


def run_pytorch(options):
    import torch

    from dht4rec.model.artifacts.manifest import read_manifest
    from dht4rec.model.runtimes.torch import ServedNetwork, TorchRuntime, load_network
    from dht4rec.model.trained.model import TrainedModel

    torch.set_num_threads(1)
    folder = versions.resolve(options.model)
    manifest = read_manifest(folder)
    trained = TrainedModel.load(folder, manifest)
    runtime = TorchRuntime(ServedNetwork(load_network(folder, manifest.config)))
    recommender = recommender_on(runtime, trained)
    store = redis.Redis.from_url(options.store)
    app = FastAPI()

    # A blocking handler spares it the thread pool, which has nothing to gain on one core.
    @app.post("/recommend")
    async def recommend(body: Body):
        (recommendation,) = recommender.recommend_batch(
            [query_of(body, store.get(history_key(body.user_id)))]
        )
        return Response(to_json(reply_of(recommendation)), media_type="application/json")

    run_uvicorn(app, options)


def run_uvicorn(app, options):
    uvicorn.run(app, host=HOST, port=options.port, access_log=False, proxy_headers=False, log_level="error")


def run_litserve(options):
    import litserve

    from benchmarks.serving.litserve_api import RecommendApi

    api = RecommendApi(options.model, options.store, options.batch, options.batch_timeout)
    server = litserve.LitServer(api, accelerator="cpu", devices=1, fast_queue=options.fast_queue)
    server.run(HOST, options.port, log_level="error", generate_client_file=False, access_log=False)


if __name__ == "__main__":
    runners = {"empty": run_empty, "pytorch": run_pytorch, "litserve": run_litserve}
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=runners)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--store")
    parser.add_argument("--port", type=int)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--batch-timeout", type=float, default=0)
    parser.add_argument("--fast-queue", action="store_true")
    options = parser.parse_args()
    runners[options.kind](options)
