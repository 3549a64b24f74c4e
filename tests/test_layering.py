"""Imports run one way, and nothing would break on Qt6."""

import ast
import enum
import importlib
import re
import sys

import pytest

from deep_gnnwr.tests.helpers import ROOT, run

QGIS_SIDE = [ROOT / "plugin.py", *ROOT.glob("processing/**/*.py"), *ROOT.glob("ui/*.py")]


def imported(path):
    """Each import's first name: `qgis`, or `core` for `from ..core import x`."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level in (
            0,
            len(path.relative_to(ROOT).parts),
        ):
            yield (node.module or "").split(".")[0]


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("core", {"qgis", "osgeo", "processing", "ui", "pickle"}),
        ("processing", {"ui", "torch", "PyQt5"}),
        ("ui", {"torch", "scipy", "PyQt5"}),
    ],
)
def test_imports_run_one_way(folder, forbidden):
    assert not [
        (path.name, name)
        for path in (ROOT / folder).rglob("*.py")
        for name in imported(path)
        if name in forbidden
    ]


def test_no_cycle_runs_between_the_folders_of_core():
    """The modules at its top come first, except the estimator, which comes last."""
    order = ["numerics", "data", "targets", "members", "ensemble", "training", "storage"]
    order += ["analysis", "report", "worker"]
    assert {path.parent.name for path in ROOT.glob("core/*/__init__.py")} == set(order)
    rank = {name: number for number, name in enumerate([*order, "estimator"], 1)}
    for path in set(ROOT.glob("core/**/*.py")) - {ROOT / "core/__init__.py"}:
        parts = path.relative_to(ROOT / "core").with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module] if node.module else [each.name for each in node.names]
                deepest = max(rank.get(name.split(".")[0], 0) for name in names)
                assert deepest <= rank.get(parts[0], 0), f"{path} imports {names}"


def test_nothing_tests_the_name_of_a_preset_or_of_a_kind_of_target():
    pattern = re.compile(r"""(preset|distribution|kind_name)\W{0,2} (==|!=|in|not in) [("]""")
    files = [*QGIS_SIDE, *ROOT.glob("core/**/*.py")]
    assert not [p for p in files if "format_1" not in p.parts and pattern.search(p.read_text())]


def test_the_qgis_side_loads_none_of_the_engines_packages():
    script = "import sys, deep_gnnwr.plugin, deep_gnnwr.ui.dock; print(*sys.modules)"
    assert not {"torch", "scipy", "sklearn", "matplotlib"} & set(
        run(sys.executable, "-P", "-c", script).split()
    )


def test_the_worker_starts_without_the_packages_that_few_jobs_need():
    script = "import sys, deep_gnnwr.core.worker.server; print(*sys.modules)"
    assert not {"scipy.stats", "sklearn", "matplotlib", "pandas"} & set(
        run(sys.executable, "-P", "-c", script).split()
    )


def qt5_only(source):
    """Enum members reached without their enum's name, and calls that Qt6 has dropped."""
    nodes = list(ast.walk(ast.parse(source)))
    classes = {
        alias.name: getattr(importlib.import_module(node.module), alias.name, None)
        for node in nodes
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.")
        for alias in node.names
    }
    yield from classes.keys() & {"QVariant", "QRegExp", "QDesktopWidget"}
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        value = getattr(classes.get(getattr(node.value, "id", None)), node.attr, None)
        is_member = isinstance(value, enum.Enum) or (
            isinstance(value, int) and type(value) not in (int, bool)
        )
        if is_member or node.attr in ("exec_", "print_"):
            yield ast.unparse(node)


def test_nothing_would_break_on_qt6():
    assert not [(path.name, found) for path in QGIS_SIDE for found in qt5_only(path.read_text())]
    old = "from qgis.core import Qgis\nfrom qgis.PyQt.QtCore import Qt\n"
    old += "Qt.Checked, Qgis.Info, Qt.CheckState.Checked, d.exec_()"
    assert set(qt5_only(old)) == {"Qt.Checked", "Qgis.Info", "d.exec_"}
