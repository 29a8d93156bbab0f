"""A searchable tree of a camera's own features."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QDialog, QLineEdit, QSizePolicy, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from polarlab.app.gui.widgets import theme
from polarlab.app.gui.widgets.controls import choice_box, disable_because, explain, plain_label, push_button, say
from polarlab.app.gui.widgets.layouts import row
from polarlab.drivers.camera import Feature, FeatureValue

_NAME = Qt.ItemDataRole.UserRole


def _value_text(value: FeatureValue | None) -> str:
    if isinstance(value, bool):
        return "On" if value else "Off"
    return "" if value is None else f"{value:.9g}" if isinstance(value, float) else str(value)


def _range_text(feature: Feature) -> str:
    if (span := feature.range) is None:
        return ""
    steps = f", in steps of {span.step:.9g}" if span.step else ""
    return f"From {span.minimum:.10g} to {span.maximum:.10g} {feature.unit}".rstrip() + f"{steps}."


class FeatureDialog(QDialog):
    """`refresh` and `change` return at once, and are answered through the `show` methods."""

    def __init__(
        self, parent: QWidget, refresh: Callable[[], object], change: Callable[[str, FeatureValue | None], object]
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Camera features")
        self.resize(560, 600)
        self._change = change
        self._features: dict[str, Feature] = {}
        self._places: list[tuple[str, tuple[str, ...]]] = []
        self.items: dict[str, QTreeWidgetItem] = {}
        self._groups: dict[tuple[str, ...], QTreeWidgetItem] = {}
        self.search_edit = QLineEdit(placeholderText="Search names, groups and descriptions", clearButtonEnabled=True)
        explain(self.search_edit, "List only the features that hold all of these words")
        self.search_edit.textChanged.connect(self._filter)
        self.tree = QTreeWidget()
        self.tree.setUniformRowHeights(True)
        self.tree.setHeaderLabels(["Feature", "Value"])
        self.tree.setColumnWidth(0, 310)
        self.tree.currentItemChanged.connect(self._select)
        self.heading = plain_label()
        self.heading.setFont(theme.font(12, bold=True))
        self.description = plain_label(role="muted", wrap=True)
        self.description.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.description.setMinimumHeight(48)
        self.refusal = plain_label(role="warning", wrap=True)
        self.value_edit, self.value_box = QLineEdit(), choice_box("The new value")
        explain(self.value_edit, "The new value")
        for editor in (self.value_edit, self.value_box, self.heading):
            editor.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.set_button = push_button("Set", "Send this to the camera, and read it back", self._send)
        self.value_edit.returnPressed.connect(self.set_button.click)
        column = QVBoxLayout(self)
        column.addLayout(row(self.search_edit, push_button("Refresh", "Read every value again", refresh)))
        column.addWidget(self.tree, 1)
        for label in (self.heading, self.description, self.refusal):
            column.addWidget(label)
        column.addLayout(row(self.value_edit, self.value_box, self.set_button))
        self._select()

    @property
    def _selected(self) -> Feature | None:
        item = self.tree.currentItem()
        return self._features.get(item.data(0, _NAME)) if item else None

    def show_features(self, features: Sequence[Feature]) -> None:
        selected = self._selected
        self._features = {feature.name: feature for feature in features}
        if (places := [(feature.name, feature.category) for feature in self._features.values()]) != self._places:
            self._places = places
            self._grow_tree()
        for name, item in self.items.items():
            feature = self._features[name]
            item.setText(
                1, "(command)" if feature.kind == "command" else f"{_value_text(feature.value)} {feature.unit}".strip()
            )
            for column in (0, 1):
                item.setForeground(column, QColor(theme.TEXT if feature.writable else theme.MUTED))
        if selected and selected.name in self.items:
            self.tree.setCurrentItem(self.items[selected.name])
        if self._selected != selected:
            self._select()

    def _grow_tree(self) -> None:
        self.items, self._groups = {}, {}
        self.tree.clear()
        for feature in self._features.values():
            parent = self.tree.invisibleRootItem()
            for depth, title in enumerate(feature.category, 1):
                if (path := feature.category[:depth]) not in self._groups:
                    self._groups[path] = QTreeWidgetItem(parent, [title])
                    self._groups[path].setFont(0, theme.font(12, bold=True))
                parent = self._groups[path]
            self.items[feature.name] = QTreeWidgetItem(parent, [feature.label or feature.name])
            self.items[feature.name].setData(0, _NAME, feature.name)
        self._filter()

    def _filter(self) -> None:
        words, matched = self.search_edit.text().casefold().split(), set()
        for name, feature in self._features.items():
            text = " ".join((name, feature.label, feature.description, *feature.category)).casefold()
            if is_match := all(word in text for word in words):
                matched.add(feature.category)
            self.items[name].setHidden(not is_match)
        for path, group in self._groups.items():
            group.setHidden(not any(category[: len(path)] == path for category in matched))
        self.tree.expandAll()

    def _select(self) -> None:
        feature = self._selected
        kind = feature.kind if feature else "command"
        self.heading.setText(feature.name if feature else "")
        hint = "Choose a feature. Grey ones cannot be changed, and say why."
        self.description.setText(f"{feature.description[:400]} {_range_text(feature)}".strip() if feature else hint)
        say(self.refusal, feature.refusal if feature else "")
        self.value_box.setVisible(kind in ("boolean", "enumeration"))
        self.value_edit.setVisible(kind in ("integer", "float", "string"))
        self.set_button.setVisible(feature is not None)
        if feature is None:
            return
        self.set_button.setText("Run" if kind == "command" else "Set")
        self.value_edit.setText(_value_text(feature.value))
        self.value_box.clear()
        for choice in (False, True) if kind == "boolean" else feature.choices:
            self.value_box.addItem(_value_text(choice), choice)
        self.value_box.setCurrentIndex(self.value_box.findText(_value_text(feature.value)))
        for control in (self.value_edit, self.value_box, self.set_button):
            disable_because(control, feature.refusal)

    def _send(self) -> None:
        if feature := self._selected:
            say(self.refusal, "")
            value = (
                self.value_box.currentData() if feature.kind in ("boolean", "enumeration") else self.value_edit.text()
            )
            self._change(feature.name, None if feature.kind == "command" else value)
