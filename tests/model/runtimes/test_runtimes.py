import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from dht4rec.model import Event, History, InputError, Item, MissingExtraError, ModelError, Query, Recommender
from dht4rec.model.events.roles import Role
from dht4rec.model.runtimes.resident import open_resident
from dht4rec.model.runtimes.torch import example_inputs, trace
from dht4rec.model.trained.model import PART_TYPES
from dht4rec.model.trained.neighbours import BasketTable
from dht4rec.model.trained.usual_role import UsualRole
from tests.support.models import (
    SMALL_CONFIG,
    link_table,
    random_model,
    random_network,
    random_repeats,
    random_second_stage,
    sample_items,
    write_model,
)

WINDOW = SMALL_CONFIG.window
PAPER_FORM = replace(
    SMALL_CONFIG, causal=False, affinity="learned", base_layers=0, time_gaps=False, forgetting=False
)

without_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="this host has a GPU")


def trained_parts(kind):
    if kind == "blend":
        items = [replace(item, attributes={"price": row}) for row, item in enumerate(sample_items())]
        baskets = link_table(BasketTable, {49: {10: 0.5, 11: 0.1}})
        parts = [*random_second_stage(), baskets, UsualRole(Role.VIEW)]
        return {"items": items, "parts": parts, "exclude_seen": False}
    user_vectors = {"ada": np.linspace(-1, 1, SMALL_CONFIG.width, dtype=np.float32)}
    return (
        {"repeats": random_repeats(), "user_vectors": user_vectors, "exclude_seen": False}
        if kind == "repeats"
        else {}
    )


def test_every_trained_part_is_in_a_model_that_is_compared():
    models = [random_model(**trained_parts(kind)) for kind in ("repeats", "blend")]
    assert {type(part) for model in models for part in model.trained_parts} == set(PART_TYPES)


@pytest.fixture(
    scope="module",
    params=[
        (SMALL_CONFIG, "plain"),
        (PAPER_FORM, "plain"),
        (SMALL_CONFIG, "repeats"),
        (SMALL_CONFIG, "blend"),
    ],
    ids=["causal", "paper", "repeats", "blend"],
)
def runtimes(request, tmp_path_factory):
    """Eager PyTorch first. The last is the GPU path, on a GPU if there is one."""
    config, parts = request.param[0], trained_parts(request.param[1])
    model, network = random_model(config=config, **parts), random_network(config)
    folder = write_model(tmp_path_factory.mktemp("runtimes"), config=config, **parts)
    on_device = random_network(config).to("cuda" if torch.cuda.is_available() else "cpu")
    backends = ["onnx", "torchscript", *["compiled"] * config.causal]
    recommenders = [
        Recommender.in_memory(model, network),
        *(Recommender.load(folder, backend=backend, device="cpu", cache_size=0) for backend in backends),
        Recommender(model, *open_resident(trace(on_device), model.config, model.table)),
    ]
    for recommender in recommenders:
        recommender.update_items([Item("101", "Red kettle")])
    return recommenders


@pytest.mark.parametrize("include_tree", [False, True])
@pytest.mark.parametrize(
    "lengths", [[1], [2], [WINDOW], [WINDOW + 9], [1, 2, 3, 5, WINDOW, WINDOW, 40], [4] * 7], ids=str
)
@pytest.mark.parametrize("newest", ["50", "101"], ids=["trained", "added"])
def test_the_runtimes_agree(runtimes, lengths, newest, include_tree):
    random = np.random.default_rng(lengths)
    queries = []
    for length in lengths:
        times = 1_700_000_000_000 + (10 ** random.uniform(3, 7, length)).astype(np.int64).cumsum()
        item_ids = [*map(str, random.integers(1, 101, length - 1)), newest]
        history = History.of(map(Event, item_ids, times))
        queries.append(Query(history, "ada", include_tree=include_tree, at_ms=int(times[-1]) + 60_000))
    assert_they_agree(runtimes, queries)


def test_the_runtimes_agree_under_rules_and_with_reasons(runtimes):
    history = History.of(Event(str(row), 1_700_000_000_000 + row * 60_000) for row in (3, 50, 7, 50))
    asked = [{"boosts": [{"where": "'Sale' in categories", "by": 3}]}, {"explain": True}]
    if runtimes[0]._model.part(BasketTable):
        asked += [{"filter": "price > 30"}, {"kind": "together", "items": ["50"]}]
    assert_they_agree(
        runtimes, [Query(history, "ada", at_ms=1_700_009_000_000, **fields) for fields in asked]
    )


def assert_they_agree(runtimes, queries):
    expected, *others = (recommender.recommend_batch(queries) for recommender in runtimes)
    for answers in others:
        for answer, wanted in zip(answers, expected, strict=True):
            assert [item.item_id for item in answer.items] == [item.item_id for item in wanted.items]
            assert [item.score for item in answer.items] == pytest.approx(
                [item.score for item in wanted.items], abs=1e-4
            )
            assert [item.reason for item in answer.items] == [item.reason for item in wanted.items]
            if wanted.tree is not None:
                weights = [{node.id: node.weight for node in each.tree.nodes()} for each in (answer, wanted)]
                assert weights[0] == pytest.approx(weights[1], abs=1e-5)


@pytest.mark.parametrize("config", [SMALL_CONFIG, PAPER_FORM], ids=["causal", "paper"])
def test_a_trace_for_another_device_stays_on_it_and_reads_no_value(config):
    """The meta device has no values and refuses a CPU's tensors: a CUDA graph allows neither."""
    network = random_network(config).to("meta")
    module = trace(network)
    vectors, gaps = (tensor[:1, :5] for tensor in example_inputs(network))
    outputs = [module(vectors, gaps), *module.explain(vectors, gaps)]
    assert {output.device.type for output in outputs} == {"meta"}


@without_gpu
@pytest.mark.parametrize("backend", ["onnx", "torchscript"])
def test_cuda_without_a_gpu_fails_and_auto_reports_the_cpu(models_folder, backend):
    with pytest.raises(ModelError, match=r"The device is cuda, but .* --device cpu"):
        Recommender.load(models_folder, backend=backend, device="cuda")
    recommender = Recommender.load(models_folder, backend=backend, device="auto")
    assert (recommender.backend, recommender.device) == (backend, "cpu")


@without_gpu
def test_a_cuda_provider_that_falls_back_to_the_cpu_is_noticed(models_folder, monkeypatch):
    session, steps = onnxruntime.InferenceSession, []

    def open_on_the_cpu(model, options, providers):
        steps.append("session")
        return session(model, options, providers=["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: steps.append("libraries"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", open_on_the_cpu)
    with pytest.raises(ModelError, match="could not start on a GPU"):
        Recommender.load(models_folder, device="cuda")
    assert steps == ["libraries", "session"]
    recommender = Recommender.load(models_folder, device="auto")
    assert (recommender.backend, recommender.device) == ("compiled", "cpu")


@pytest.mark.parametrize("options", [{"backend": "tensorrt"}, {"device": "tpu"}, {"threads": 0}])
def test_an_unknown_option_is_named(models_folder, options):
    with pytest.raises(InputError, match=next(iter(options))):
        Recommender.load(models_folder, **options)


def test_torchscript_without_torch_names_the_extra(models_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"\[train\]"):
        Recommender.load(models_folder, backend="torchscript")


def test_warming_up_runs_a_window_of_one_event_alone(models_folder, monkeypatch):
    recommender, shapes = Recommender.load(models_folder), set()
    runtime = recommender._network.runtime

    def recording(run):
        return lambda windows: (shapes.add((run.__name__, windows.gaps_BL.shape[1])), run(windows))[1]

    for name in ("interests", "explain"):
        monkeypatch.setattr(runtime, name, recording(getattr(runtime, name)))
    recommender.warm()
    assert {("interests", 1), ("explain", 1), ("interests", WINDOW), ("explain", WINDOW)} <= shapes


def test_threads_follow_the_limit_and_do_not_spin(models_folder, monkeypatch):
    monkeypatch.setattr("dht4rec.model.runtimes.opening.usable_cpus", lambda: 3)
    runtime = Recommender.load(models_folder, backend="onnx", device="cpu")._network.runtime
    for session in (runtime._network, runtime._explain):
        options = session.get_session_options()
        assert options.intra_op_num_threads == 3
        assert options.get_session_config_entry("session.intra_op.allow_spinning") == "0"


def test_the_gpu_command_times_the_network_without_the_service_or_training_installed():
    script = (
        "import runpy, sys; "
        "sys.modules.update(dict.fromkeys('onnx onnxruntime faiss threadpoolctl pydantic typer scipy'.split())); "
        "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    command = [sys.executable, "-c", script, Path(__file__).parents[3] / "benchmarks/gpu.py"]
    options = ["--device", "cpu", "--items", "300", "--batches", "2", "--seconds", "0", "--network-only"]
    printed = subprocess.check_output(command + options, text=True)
    assert "of the lists agree with the CPU's" in printed
    assert "\n| 2 | " in printed


def test_the_gpu_command_trains_serves_and_compares_blended_lists():
    command = [sys.executable, Path(__file__).parents[3] / "benchmarks/gpu.py", "--device", "cpu"]
    options = ["--items", "300", "--batches", "2", "--seconds", "0", "--shop-users", "150"]
    printed = subprocess.check_output(command + options, text=True)
    assert "of the blended lists agree" in printed
    assert "The service answered, through torchscript on cpu." in printed
