import copy
import os
import pickle
import pickletools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

import groves
from groves import AdditiveGrovesRegressor, ModelFileError, model_file

ROWS = np.arange(120)
X = pl.DataFrame(
    {
        "number": np.select([ROWS % 7 == 0, ROWS % 7 == 1], [np.nan, np.inf], ROWS % 7),
        "größe": ["é", None, "", "b"] * 30,
        "time": (2**60 + ROWS % 5).astype("M8[ns]"),
        "empty": None,
    }
)
Y = ROWS % 7 + ROWS % 4 + ROWS % 5


def fit(**changes):
    settings = {"n_trees": (1, 3), "leaf_fraction": [0.1], "n_bags": 2, "random_state": 2**64 - 1}
    return AdditiveGrovesRegressor(**settings | changes, forbid=[("number", "time")]).fit(X, Y)


@pytest.fixture(scope="module")
def model():
    return fit()


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.groves")
    return tmp_path / "model.groves"


def test_every_copy_equals_the_model(model, path):
    for twin in [groves.load(str(path)), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]:
        assert_array_equal(twin.predict(X, return_std=True), model.predict(X, return_std=True))
        assert twin.predict(X[5:6]) == model.predict(X)[5]
        assert twin.get_params() == model.get_params()
        assert twin.error_surface_.equals(model.error_surface_)
        assert twin.describe_trees().equals(model.describe_trees())
        assert twin.feature_names_in_.tolist() == X.columns


def test_saving_a_loaded_model_gives_the_same_bytes(path):
    before = path.read_bytes()
    groves.load(path).save(path)
    assert path.read_bytes() == before


def test_numpy_parameters_are_saved_as_plain_values(path):
    fit(n_trees=np.array([1, 2]), n_bags=np.int8(2), random_state=np.random.default_rng(0)).save(
        path
    )
    loaded = groves.load(path)
    assert (loaded.n_trees, loaded.n_bags, loaded.random_state) == ([1, 2], 2, None)


def test_every_truncation_is_refused(path):
    for size in reversed(range(path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(ModelFileError, match=r"model\.groves is truncated"):
            groves.load(path)


def test_every_changed_byte_is_refused(path):
    data = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for index, byte in enumerate(data):
            file.seek(0)
            file.write(data[:index] + bytes([byte ^ 1 << index % 8]) + data[index + 1 :])
            with pytest.raises(ModelFileError, match=r"damaged|not a groves model"):
                groves.load(path)


@pytest.mark.parametrize("data", [b"a,b\n1,2\n", pickle.dumps({}), bytes(100)])
def test_other_files_are_not_models(path, data):
    path.write_bytes(data)
    with pytest.raises(ModelFileError, match="is not a groves model file"):
        groves.load(path)


def test_a_newer_format_asks_for_an_upgrade(model, path, monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(model_file, "VERSION", model_file.VERSION + 1)
        model.save(path)
    with pytest.raises(ModelFileError, match=r"format version .* Upgrade groves"):
        groves.load(path)


@pytest.mark.parametrize(
    ("changes", "cut", "message"),
    [
        ({"kind": "FutureRegressor"}, None, "'FutureRegressor'.* Upgrade groves"),
        ({"kind": "load"}, None, "holds a 'load'"),
        ({"parameters": {"future": 1}}, None, "'future'.* Upgrade groves"),
        ({"fit": {}}, None, "damaged"),
        ({}, -1, "damaged"),
    ],
)
def test_unusable_contents_under_a_valid_checksum(path, changes, cut, message):
    header, payload = model_file.unpack(path.read_bytes(), "model")
    path.write_bytes(model_file.pack(header | changes, payload[:cut]))
    with pytest.raises(ModelFileError, match=message):
        groves.load(path)


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_earlier_file_whole(path, monkeypatch, failure):
    def fail(_):
        raise failure

    before, other = path.read_bytes(), fit(n_bags=3)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(failure):
        other.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_saving_keeps_links_and_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    fit(n_bags=3).save(link)
    assert groves.load(path).n_bags_ == 3
    assert path.stat().st_mode & 0o777 == 0o600


def test_saves_that_cannot_work_say_why(model, tmp_path):
    with pytest.raises(NotFittedError):
        AdditiveGrovesRegressor().save(tmp_path / "model")
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        model.save(tmp_path / "absent" / "model")
    with pytest.raises(OSError, match="not a regular file"):
        model.save(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_pickle_names_no_module_that_could_move(model):
    operations = pickletools.genops(pickle.dumps(model, protocol=3))
    imports = {argument for operation, argument, _ in operations if operation.name == "GLOBAL"}
    assert imports == {"groves AdditiveGrovesRegressor"}


def test_a_pickle_from_before_a_parameter_existed_opens(model):
    older = copy.copy(model)
    del older.effort
    assert pickle.loads(pickle.dumps(older)).get_params() == model.get_params()


def test_a_damaged_pickle_is_refused(model):
    with pytest.raises(ModelFileError, match="pickled model is damaged"):
        pickle.loads(pickle.dumps(model).replace(b'"scaling"', b'"scalinG"'))
