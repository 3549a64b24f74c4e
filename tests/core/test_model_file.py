import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

from deep_gnnwr.core import DeepGNNWR, GnnwrError, ModelFileError, limits
from deep_gnnwr.core.storage import model_file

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
