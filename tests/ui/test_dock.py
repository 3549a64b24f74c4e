import re
from functools import cache
from pathlib import Path

import pytest

from deep_gnnwr.tools.desktop import launch

HERE = Path(__file__).parent
AFTER = {"reopening": "keeping"}  # a scenario that starts from another's files
SCENES = [
    (scenario, scene)
    for scenario in ("scenes", "mishaps", "keeping", "reopening")
    for scene in re.findall(r"^def scene_(\w+)", (HERE / f"{scenario}.py").read_text(), re.M)
]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    @cache
    def play(scenario):
        folder = play(AFTER[scenario])[0] if scenario in AFTER else tmp_path_factory.mktemp("dock")
        return folder, launch(HERE / f"{scenario}.py", folder)

    return lambda scenario: play(scenario)[1]


@pytest.mark.parametrize(("scenario", "scene"), SCENES)
def test_scene(played, scenario, scene):
    desktop = played(scenario)
    assert f"passed scene_{scene}\n" in desktop.stdout, desktop.stderr
