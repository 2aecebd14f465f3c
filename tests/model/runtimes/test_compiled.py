import os
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dht4rec.model import InputError, MissingExtraError, ModelError, Recommender
from dht4rec.model.inputs.gaps import GAP_BUCKETS, PADDING, UNKNOWN_GAP
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.runtimes.compiled import machine_code
from dht4rec.model.runtimes.compiled.runtime import compile_network
from dht4rec.model.runtimes.compiled.weights import lay_out
from tests.support.models import SMALL_CONFIG, random_network, random_second_stage, write_model

CHANGES = [
    {},
    {"window": 1},
    {"window": 130, "width": 32},
    {"width": 48, "feed_forward_ratio": 3},
    {"heads": 1},
    {"heads": 8},
    {"scales": 1},
    {"scales": 7},
    {"base_layers": 0},
    {"base_layers": 0, "scales": 1},
    {"base_layers": 2},
    *({name: True} for name in ("tree_feed_forward", "residual")),
    *({name: False} for name in ("split_at_pauses", "time_gaps", "forgetting", "node_mean")),
]


def weights_of(network):
    return lay_out({name: tensor.numpy() for name, tensor in network.state_dict().items()}, network.config)


def compiled_interests(network, vectors, gaps):
    hold, interests = compile_network()
    found = np.empty((len(vectors), network.config.width), np.float32)
    interests(hold(weights_of(network)), vectors, gaps, found)
    return found


def test_every_setting_of_the_network_is_considered():
    """A new one must be implemented and listed above, or ruled out in `can_be_compiled`."""
    not_read, ruled_out = {"dropout", "user_vectors"}, {"causal", "affinity"}
    assert set(vars(ModelConfig())) == set().union(*CHANGES, not_read, ruled_out)


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_it_computes_what_pytorch_does(change):
    config, random = ModelConfig(**change), np.random.default_rng(0)
    lengths = np.minimum([1, 2, 3, 5, 6, 16, 17, 33, 49, 200, 200, 200], config.window)
    shape = len(lengths), config.window
    # With so few items some repeat, which makes exact ties.
    vectors = random.normal(0, config.width**-0.5, (9, config.width)).astype(np.float32)[
        random.integers(9, size=shape)
    ]
    gaps = np.where(random.random(shape) < 0.7, UNKNOWN_GAP, random.integers(UNKNOWN_GAP, GAP_BUCKETS, shape))
    gaps[np.arange(config.window) < config.window - lengths[:, None]] = PADDING
    network = random_network(config)
    with torch.no_grad():
        expected = network(torch.from_numpy(vectors), torch.from_numpy(gaps))[0].numpy()
    assert compiled_interests(network, vectors, gaps) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize("name", ["base_layers.0.feed_forward.up.weight", "tree_layers.1.distance.table"])
def test_weights_that_diverged_give_no_finite_answer(name):
    network = random_network()
    network.state_dict()[name].fill_(torch.nan)
    vectors = np.ones((1, 4, SMALL_CONFIG.width), np.float32)
    assert np.isnan(compiled_interests(network, vectors, np.ones((1, 4), np.int64))).all()


def test_the_default_is_compiled_only_where_it_can_be(models_folder, tmp_path, monkeypatch):
    assert Recommender.load(models_folder, device="cpu").backend == "compiled"
    with pytest.raises(InputError, match="runs on a CPU"):
        Recommender.load(models_folder, backend="compiled", device="cuda")

    other = write_model(tmp_path, config=replace(SMALL_CONFIG, width=8, scales=1))
    assert Recommender.load(other).backend == "onnx"
    with pytest.raises(ModelError, match="multiple of 16"):
        Recommender.load(other, backend="compiled")

    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.delitem(sys.modules, "dht4rec.model.runtimes.compiled.runtime")
    assert Recommender.load(models_folder).backend == "onnx"
    with pytest.raises(MissingExtraError, match=r"\[compiled\]"):
        Recommender.load(models_folder, backend="compiled")


def test_a_list_may_be_asked_to_hold_everything(tmp_path):
    recommender = Recommender.load(write_model(tmp_path, parts=random_second_stage()), backend="compiled")
    assert len(recommender.recommend(["12", "50"], k=sys.maxsize).items) == 98


def test_a_second_start_compiles_nothing_and_needs_no_scipy_or_torch(tmp_path):
    models_folder = write_model(tmp_path, parts=random_second_stage())
    Recommender.load(models_folder, device="cpu")
    script = (
        "import sys; sys.modules.update(scipy=None, torch=None); "
        "from numba.core import event; from dht4rec.model import Recommender\n"
        "with event.install_recorder('numba:compile') as compiled: "
        "model = Recommender.load(sys.argv[1], device='cpu'); model.warm()\n"
        "print(model.backend, len(compiled.buffer))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, models_folder], text=True) == "compiled 0\n"


class TestMachineCodeOnDisk:
    @pytest.fixture(autouse=True)
    def folders(self, tmp_path, monkeypatch):
        monkeypatch.setattr(sys, "prefix", str(tmp_path / "installed"))
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user"))
        monkeypatch.setattr(machine_code, "rtsys", SimpleNamespace(initialize=lambda _: None))
        monkeypatch.setattr(machine_code, "CompileResult", SimpleNamespace(_rebuild=lambda _, code: code))

    def cpu(self, features):
        return SimpleNamespace(magic_tuple=lambda: ("x86_64", "any", features))

    def save(self, features):
        compiled = SimpleNamespace(codegen=self.cpu(features), _reduce=lambda: [f"for {features}"])
        machine_code.MachineCodeCache("interests").save_overload(None, compiled)

    def load(self, features):
        context = SimpleNamespace(codegen=lambda: self.cpu(features))
        return machine_code.MachineCodeCache("interests").load_overload(None, context)

    def test_a_cpu_gets_the_best_code_that_it_can_run(self):
        self.save("+avx2,+avx512f")
        assert self.load("+avx2,-avx512f") is None
        self.save("+avx2")
        self.save("")
        assert self.load("+sse2,+avx2,+avx512f") == "for +avx2,+avx512f"
        assert self.load("+sse2,+avx2,-avx512f") == "for +avx2"
        assert self.load("+sse2,-avx2,-avx512f") == "for "

    def test_an_installation_that_cannot_be_written_uses_the_users_cache_or_warns(self, tmp_path, caplog):
        (tmp_path / "installed").touch()
        self.save("+avx2")
        assert self.load("+avx2") == "for +avx2"
        shutil.rmtree(tmp_path / "user")
        (tmp_path / "user").touch()
        self.save("+avx2")
        assert "every start compiles it" in caplog.text

    def test_damaged_or_outdated_code_is_not_run(self, tmp_path, monkeypatch):
        self.save("+avx2")
        os.truncate(next(tmp_path.rglob("*.pickle")), 20)
        assert self.load("+avx2") is None
        self.save("+avx2")
        monkeypatch.setattr(machine_code.merges, "TIE_MARGIN", 0.5)
        assert self.load("+avx2") is None
