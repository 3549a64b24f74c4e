"""The Model tab. Its widgets derive from `Settings`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.gui import QgsDoubleSpinBox, QgsSpinBox
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QGroupBox, QVBoxLayout, QWidget

from ..core.settings import OPTIONS, PATHWAYS, Settings, sections
from ..processing.text import tr
from . import widgets
from .diagram import Diagram

TITLES = {"weights": "Weights", "gwr": "Classic GWR"}  # of the sections that are no pathway


class ModelPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.editors: dict[str, QWidget] = {}
        self._getters: dict[str, Callable[[], Any]] = {}
        self._setters: dict[str, Callable[[Any], None]] = {}
        self.diagram, layout = Diagram(), QVBoxLayout(self)
        layout.addLayout(self._section("main", widgets.form()))
        layout.addWidget(self.diagram)
        self.groups = {name: self._pathway(name) for name in PATHWAYS}
        for section, title in TITLES.items():
            self.groups[section] = QGroupBox(tr(title))
            self._section(section, widgets.form(self.groups[section]))
        for group in self.groups.values():
            layout.addWidget(group)
        self._section("expert", widgets.folded(tr("Expert settings"), layout))
        layout.addStretch()
        self._changed()

    def _pathway(self, name: str) -> QGroupBox:
        group = QGroupBox(tr(OPTIONS[name].label))
        group.setCheckable(True)
        group.setChecked(getattr(Settings, name))
        self._bind(name, group, group.isChecked, group.setChecked, group.toggled)
        layout = widgets.form(group)
        layout.addRow(widgets.hint(tr(OPTIONS[name].help)))
        self._section(name, layout)
        return group

    def _section(self, section: str, layout: QFormLayout) -> QFormLayout:
        for name, spec in OPTIONS.items():
            if spec.section == section != name:
                editor = self._editor(name)
                editor.setToolTip(f"<p>{tr(spec.help)}</p>")
                layout.addRow(*([] if isinstance(editor, QCheckBox) else [tr(spec.label)]), editor)
        return layout

    def _editor(self, name: str) -> QWidget:
        spec, default = OPTIONS[name], getattr(Settings, name)
        if spec.choices:
            box = widgets.narrow(QComboBox())
            for value, text in spec.choices.items():
                box.addItem(tr(text), value)

            def choose(value: str) -> None:
                box.setCurrentIndex(max(box.findData(value), 0))

            choose(default)
            return self._bind(name, box, box.currentData, choose, box.currentIndexChanged)
        if default is None:
            number = widgets.Number(widgets.LOWEST)
            number.setClearValue(widgets.LOWEST, tr("Automatic"))
            number.clear()
            return self._bind(
                name,
                number,
                lambda: None if number.value() == widgets.LOWEST else number.value(),
                lambda value: number.setValue(widgets.LOWEST if value is None else value),
                number.valueChanged,
            )
        if spec.limits:
            spin = QgsSpinBox() if isinstance(default, int) else QgsDoubleSpinBox()
            spin.setRange(*spec.limits)
            if spec.limits[1] == 1:
                spin.setSingleStep(0.1)
            spin.setClearValue(default, tr(spec.zero))
            spin.setValue(default)
            return self._bind(name, spin, spin.value, spin.setValue, spin.valueChanged)
        check = QCheckBox(tr(spec.label))
        check.setChecked(default)
        return self._bind(name, check, check.isChecked, check.setChecked, check.toggled)

    def _bind(
        self,
        name: str,
        editor: QWidget,
        get: Callable[[], Any],
        put: Callable[[Any], None],
        signal: Any,
    ) -> QWidget:
        self.editors[name], self._getters[name], self._setters[name] = editor, get, put
        signal.connect(self._changed)
        return editor

    def _changed(self) -> None:
        values = self.values()
        for section, group in self.groups.items():
            group.setVisible(section in sections(values["preset"], values["network"]))
        self.diagram.show_settings(values)

    def values(self) -> dict[str, Any]:
        return {name: get() for name, get in self._getters.items()}

    def show_values(self, values: dict[str, Any]) -> None:
        for name, put in self._setters.items():
            put(values[name])
