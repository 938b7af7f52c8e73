import numpy as np
import pytest

from gpuclust.engine import reference
from tests import emulator
from tests.reference.inputs import awkward

pytest.importorskip("cupy")

from gpuclust.engine.cuda import seeding


def add_seeds(device, X, weights, uniforms):
    seeder = device.block(device.upload(X)).weighted(weights).seeder(*uniforms.shape)
    for trials in uniforms:
        seeder.add_best(seeder.draw(device.upload(trials)))
    return seeder


@pytest.mark.parametrize("kind", ["normal", "duplicates", "sentinels"])
@pytest.mark.parametrize(
    ("d", "dtype", "n_trials"), [(5, np.float64, 40), (16, np.float32, 17), (140, np.float32, 3)]
)
def test_every_variant(card, kind, d, dtype, n_trials, rng):
    X, weights, uniforms = awkward(kind, 261, d, dtype), rng.random(261), rng.random((9, n_trials))
    assert add_seeds(card, X, weights, uniforms).chosen().tolist() == reference.seeds(X, weights, uniforms)


@pytest.mark.parametrize(("n", "fewest_chunks"), [(4200, 1), (4200, 6), (9000, 1024)])
def test_long_chunks_and_many_chunks(cuda, n, fewest_chunks, rng, monkeypatch):
    monkeypatch.setattr(seeding, "_FEWEST_CHUNKS", fewest_chunks)
    X, weights, uniforms = rng.standard_normal((n, 2)), rng.integers(0, 2, n) * 1.5, rng.random((4, 3))
    assert add_seeds(cuda, X, weights, uniforms).chosen().tolist() == reference.seeds(X, weights, uniforms)


def test_few_pairs_reach_float64(card, rng):
    X, uniforms = rng.standard_normal((500, 10), np.float32), rng.random((20, 2))
    marks = card.download(add_seeds(card, X, None, uniforms)._marks)
    assert 0 < np.bitwise_count(marks & 3).mean() / 2 < 0.15


def test_any_schedule_gives_the_same_costs(cuda, rng):
    X, weights, uniforms = rng.standard_normal((700, 20)), rng.random(700), rng.random((4, 3))
    costs = set()
    for seed in (0, 5, 6):
        with emulator.emulating(seed=seed):
            costs.add(cuda.download(add_seeds(cuda, X, weights, uniforms)._costs).tobytes())
    assert len(costs) == 1


def test_only_the_result_waits(emulated, rng):
    block = emulated.block(emulated.upload(rng.standard_normal((300, 12))))
    block.survey()
    before, seeder = emulator.waits(), block.seeder(4, 3)
    for _ in range(4):
        seeder.add_best(seeder.draw(emulated.upload(rng.random(3))))
    assert emulator.waits() == before
    assert len(set(seeder.chosen().tolist())) == 4
    assert emulator.waits() == before + 1


def test_refuses_more_than_it_has_room_for(cuda, rng):
    seeder = cuda.block(cuda.upload(rng.random((9, 2)))).seeder(1, 2)
    with pytest.raises(ValueError, match="1 to 2 candidates"):
        seeder.add_best(cuda.upload(np.arange(3)))
    seeder.add_best(cuda.upload(np.arange(2)))
    with pytest.raises(ValueError, match="takes 1 seeds"):
        seeder.add_best(cuda.upload(np.arange(2)))
