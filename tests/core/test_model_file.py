import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR, GnnwrError, ModelFileError, limits
from deep_gnnwr.core.codec import stored
from deep_gnnwr.core.members.network import local_kernel
from deep_gnnwr.core.numerics.priors import Priors
from deep_gnnwr.core.storage import model_file
from deep_gnnwr.tests.helpers import ROOT

DATA = Path(__file__).parents[1] / "data"
RELEASED = DATA / "format-1.gnnwr"


def test_a_model_of_format_1_still_gives_its_numbers():
    """Never regenerate these two files: later releases must open them as they are."""
    expected = json.loads((DATA / "format-1.json").read_text())
    predicted = DeepGNNWR.load(RELEASED).predict_distribution(expected["X"], expected["coords"])
    for name, values in (
        ("mean", predicted.mean),
        ("variance", predicted.variance),
        ("q95", predicted.quantile(0.95)),
    ):
        np.testing.assert_allclose(values, expected[name], rtol=1e-3)


def rewritten(folder, name, change):
    with zipfile.ZipFile(RELEASED) as old, zipfile.ZipFile(folder / "m.gnnwr", "w") as new:
        for entry in old.namelist():
            new.writestr(entry, change(old.read(entry)) if entry == name else old.read(entry))
    return folder / "m.gnnwr"


def test_each_kind_of_bad_file_is_named(tmp_path, monkeypatch):
    def refuses(path, message):
        with pytest.raises(ModelFileError, match=message):
            model_file.load(path)

    (tmp_path / "cut").write_bytes(RELEASED.read_bytes()[:5000])
    refuses(tmp_path / "cut", "cut off")
    refuses(tmp_path / "absent", "Cannot open")
    refuses(__file__, "not a Deep GNNWR model")
    refuses(rewritten(tmp_path, "header.json", lambda _: b"{}"), "not a Deep GNNWR model")
    refuses(
        rewritten(
            tmp_path, "header.json", lambda text: text.replace(b'"version": 1', b'"version": 99')
        ),
        "newer",
    )
    refuses(
        rewritten(tmp_path, "model.json", lambda text: text.replace(b'"Model"', b'"Popen"')),
        "damaged",
    )
    monkeypatch.setattr(limits, "MODEL_BYTES", 1000)
    refuses(RELEASED, "limit")


def test_a_swollen_header_is_refused_before_it_is_parsed(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.gnnwr", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.json", "[" + "[]," * 2**22 + "0]")
    with pytest.raises(ModelFileError, match="limit"):
        model_file.read_description(tmp_path / "m.gnnwr")


@pytest.mark.parametrize("entry", ["arrays/13.npy", "arrays/17.npy", "arrays/30.npy", "model.json"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_number_that_is_not_finite_is_damage(entry, value, tmp_path):
    def spoil(contents):
        if entry == "model.json":
            return contents.replace(
                b'"unit": 297.4935416308095', b'"unit": ' + json.dumps(value).encode()
            )
        values, spoiled = np.load(io.BytesIO(contents)), io.BytesIO()
        values.flat[0] = value
        np.save(spoiled, values)
        return spoiled.getvalue()

    with pytest.raises(ModelFileError, match="damaged"):
        model_file.load(rewritten(tmp_path, entry, spoil))


def test_the_manual_lists_every_tag_with_its_keys():
    """They are the format. A change here needs a new version, and a converter from the old."""
    model_file.register_classes()
    page = (ROOT / "docs/model-file.md").read_text()
    listed = {
        tag: keys.split(", ")
        for tag, keys in re.findall(r"^\| `([\w ]+)` \| ([\w, ]+) \|$", page, re.M)
    }
    assert listed == {tag: list(keys) for tag, (_, keys) in stored.forms.items()}


def test_retuning_a_prior_leaves_a_saved_model_alone(tmp_path, monkeypatch):
    expected = json.loads((DATA / "format-1.json").read_text())
    DeepGNNWR.load(RELEASED).save(tmp_path / "m.gnnwr")
    monkeypatch.setattr(Priors, "values", None)
    monkeypatch.setattr(local_kernel, "PACE", 1.5)
    mean = DeepGNNWR.load(tmp_path / "m.gnnwr").predict(expected["X"], expected["coords"])
    np.testing.assert_allclose(mean, expected["mean"], rtol=1e-3)


def test_a_pickled_array_is_never_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(ModelFileError) as caught:
        model_file.load(
            rewritten(tmp_path, "arrays/0.npy", lambda _: (tmp_path / "objects.npy").read_bytes())
        )
    assert "allow_pickle" in str(caught.value.__cause__)


def test_random_damage_gives_the_same_model_or_a_clear_error(tmp_path):
    rng, intact, refused = np.random.default_rng(0), RELEASED.read_bytes(), 0
    expected = json.loads((DATA / "format-1.json").read_text())
    for _ in range(150):
        damaged = np.frombuffer(intact, np.uint8).copy()
        damaged[rng.integers(len(intact), size=rng.integers(1, 3))] ^= rng.integers(
            1, 256, dtype=np.uint8
        )
        (tmp_path / "m.gnnwr").write_bytes(damaged.tobytes())
        try:
            model = DeepGNNWR.load(tmp_path / "m.gnnwr")
        except ModelFileError:
            refused += 1
        else:
            np.testing.assert_allclose(
                model.predict(expected["X"], expected["coords"]), expected["mean"], rtol=1e-3
            )
    assert refused > 100


def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch):
    def disk_full(*_, **__):
        raise OSError(28, "No space left on device")

    model, path = DeepGNNWR.load(RELEASED), tmp_path / "m.gnnwr"
    path.write_text("earlier")
    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(GnnwrError, match="No space left"):
        model.save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]
