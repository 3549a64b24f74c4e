import re
from pathlib import Path

import pytest

from deep_gnnwr.tools.desktop import launch

SCENES = Path(__file__).with_name("scenes.py")


@pytest.fixture(scope="module")
def desktop(tmp_path_factory):
    return launch(SCENES, tmp_path_factory.mktemp("desktop"))


@pytest.mark.parametrize("scene", re.findall(r"^def scene_(\w+)", SCENES.read_text(), re.MULTILINE))
def test_scene(desktop, scene):
    assert f"passed scene_{scene}\n" in desktop.stdout, desktop.stderr
