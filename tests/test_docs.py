"""The docs' examples run, their links lead somewhere, and the reference is current."""

import os
import re
import sys

import pytest

from deep_gnnwr.tests.helpers import ROOT, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, tmp_path):
    assert run(sys.executable, "-c", "\n".join(blocks(page, "python")), cwd=tmp_path)


def test_the_demo_and_the_tutorials_commands_run(tmp_path):
    assert "Held-out RMSE" in run(sys.executable, ROOT / "examples/meuse.py", tmp_path / "demo")
    assert {"mean.tif", "variance.tif", "attention.gpkg", "meuse.qgz", "meuse.png"} <= set(
        os.listdir(tmp_path / "demo")
    )
    run(ROOT / "tools/profile", tmp_path / "profile")
    script = "\n".join(blocks(ROOT / "docs/tutorial.md", "bash"))
    run(
        "bash",
        "-ec",
        script,
        cwd=tmp_path,
        env=os.environ | {"QGIS_CUSTOM_CONFIG_PATH": str(tmp_path / "profile")},
    )
    written = re.findall(r"--(?:OUTPUT|REPORT|EXCEEDANCE)=(\S+)", script)
    assert written and all((tmp_path / name).stat().st_size for name in written)


def test_links_and_named_files_exist():
    for page in PAGES:
        text = page.read_text()
        assert all((page.parent / link).exists() for link in re.findall(r"\]\(([^)#]+)", text)), (
            page
        )
        assert all(
            (ROOT / name).exists()
            for name in re.findall(r"`((?:core|processing|ui|tools|tests)/[\w./-]*)`", text)
        ), page


def test_the_reference_is_current(tmp_path):
    run(sys.executable, "-P", "-m", "deep_gnnwr.tools.reference", tmp_path / "algorithms.md")
    assert (tmp_path / "algorithms.md").read_text() == (ROOT / "docs/algorithms.md").read_text(), (
        "run `make docs`"
    )


def test_the_translation_template_holds_literal_and_derived_strings(tmp_path):
    run(sys.executable, "-P", "-m", "deep_gnnwr.tools.translations", tmp_path / "all.ts")
    assert all(
        f"<source>{text}</source>" in (tmp_path / "all.ts").read_text()
        for text in ("Try an example", "Scan order")
    )
