import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import gpuclust
from tests.processes import output_of
from tests.saving.models import NAMES, X, fitted, rows_of
from tests.test_estimators import ESTIMATORS

VERSION_1 = Path(__file__).with_name("version1")


@pytest.fixture
def path(tmp_path):
    gpuclust.save(fitted("kmeans"), tmp_path / "model")
    return tmp_path / "model"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["model.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_comes_back_whole(device, name, tmp_path):
    model, first, second = fitted(name), tmp_path / "first", tmp_path / "second"
    gpuclust.save(model, first)
    loaded = gpuclust.load(first)
    assert_array_equal(loaded.predict(rows_of(name)), model.predict(rows_of(name)))
    assert repr(loaded) == repr(model) or name == "minibatch"
    gpuclust.save(loaded, second)
    assert first.read_bytes() == second.read_bytes()


@pytest.mark.parametrize("name", NAMES)
def test_version_1_files_still_open(name):
    labels = gpuclust.load(VERSION_1 / f"{name}.gpuclust").predict(rows_of(name))
    assert labels.tolist() == json.loads((VERSION_1 / "labels.json").read_text())[name]
    assert labels.max() > 0


def test_version_1_models_can_still_be_worked_on():
    minibatch, ward, hdbscan = (
        gpuclust.load(VERSION_1 / f"{name}.gpuclust") for name in ("minibatch", "ward", "hdbscan")
    )
    assert_array_equal(
        minibatch.partial_fit(X).cluster_centers_, fitted("minibatch").partial_fit(X).cluster_centers_
    )
    assert_array_equal(ward.cut(5), fitted("ward").cut(5))
    assert_array_equal(hdbscan.recut(9), fitted("hdbscan").recut(9))


def test_every_estimator_has_a_file():
    assert {type(gpuclust.load(path)) for path in VERSION_1.glob("*.gpuclust")} >= set(map(type, ESTIMATORS))


def test_a_model_from_a_gpu_loads_without_one(cuda, tmp_path):
    gpuclust.save(fitted("dbscan").set_params(device="cuda"), tmp_path / "model")
    code = f"""
        import gpuclust, tests.saving.models
        print(gpuclust.load({str(tmp_path / "model")!r}).predict(tests.saving.models.TABLE)[:3])
    """
    assert output_of(code, CUDA_VISIBLE_DEVICES="", GPUCLUST_DEVICE="auto") == "[0 1 2]"


def test_every_cut_and_every_changed_byte_is_noticed_or_harmless(path):
    whole, want = path.read_bytes(), fitted("kmeans").predict(X)
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at])
        with pytest.raises(ValueError, match="cut short"):
            gpuclust.load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            model = gpuclust.load(path)
        except ValueError:
            continue
        assert_array_equal(model.predict(X), want)


def test_a_file_may_be_packed_again(path):
    rewrite(path, lambda manifest, members: None)
    assert_array_equal(gpuclust.load(path).predict(X), fitted("kmeans").predict(X))


def narrowed(manifest, members):
    name = f"{manifest['model']['state']['cluster_centers_']['array']}.npy"
    np.save(file := io.BytesIO(), np.load(io.BytesIO(members[name]))[:, :1])
    members[name] = file.getvalue()


def pickled(manifest, members):
    np.save(file := io.BytesIO(), np.array([{}]), allow_pickle=True)
    members["0.npy"] = file.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(version=2), "newer gpuclust"),
        (lambda manifest, _: manifest.update(format="other"), "not a gpuclust model"),
        (lambda manifest, _: manifest["model"].update({"class": "Popen"}), "unknown kind of object"),
        (lambda manifest, _: manifest.update(model=5), "damaged"),
        (lambda _, members: members.pop("1.npy"), "damaged"),
        (pickled, "damaged"),
        (narrowed, "changed after it was saved"),
        (
            lambda manifest, _: manifest["model"]["state"].update(n_features_in_=9),
            "changed after it was saved",
        ),
    ],
)
def test_other_files_are_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        gpuclust.load(path)


def test_what_cannot_be_saved_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        gpuclust.save(gpuclust.KMeans(), path)
    with pytest.raises(ValueError, match="no code"):
        gpuclust.save(gpuclust.DBSCAN(metric=lambda a, b: 1).fit(X), path)
    assert path.read_bytes() == before
