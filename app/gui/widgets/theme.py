"""Colours, fonts and icons. The greys stay quiet, so that colour on screen means data or a state."""

from pathlib import Path

from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication

import polarlab.resources

CANVAS = "#0d1014"
WINDOW = "#15191f"
PANEL = "#1a1f26"
CONTROL = "#252c36"
HOVER = "#303946"
LINE = "#2c343f"
TEXT = "#dde3ea"
MUTED = "#96a1b0"
DISABLED = "#626c7a"
FOCUS = "#41809f"
PLACEHOLDER = "#8590a0"
ACCENT = "#5cb8e6"
SELECTED = "#24445a"
WARNING = "#e8b552"
ERROR = "#f08585"
CHANNEL_COLOURS = {"R": "#f07c7c", "G": "#6fcf8a", "B": "#74a9f5", "Grey": TEXT}
SCROLL_BAR_PX = 8

_RESOURCES = Path(polarlab.resources.__file__).parent


def icon(name: str) -> QIcon:
    return QIcon(str(_RESOURCES / f"icon-{name}.svg"))


def font(size_px: int = 12, *, bold: bool = False) -> QFont:
    chosen = QApplication.font()
    chosen.setPixelSize(size_px)
    chosen.setBold(bold)
    return chosen


def apply_theme(application: QApplication) -> None:
    # Restyling an application is slow, and once is enough.
    if application.styleSheet():
        return
    application.setStyle("Fusion")
    application.setWindowIcon(QIcon(str(_RESOURCES / "polarlab.svg")))
    application.setFont(font())
    role = QPalette.ColorRole
    palette = QPalette(QColor(CONTROL), QColor(WINDOW))
    for roles, colour in (
        ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText), TEXT),
        ((role.Base, role.AlternateBase), PANEL),
        ((role.Highlight,), SELECTED),
        ((role.Link, role.Accent), ACCENT),
        ((role.PlaceholderText,), PLACEHOLDER),
    ):
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(DISABLED))
    application.setPalette(palette)
    application.setStyleSheet(_style_sheet())


def _style_sheet() -> str:
    def url(name: str) -> str:
        return f'url("{(_RESOURCES / f"icon-{name}.svg").as_posix()}")'

    return f"""
    QToolTip {{ background: {CONTROL}; color: {TEXT}; border: 1px solid {HOVER}; padding: 4px; }}
    QMenuBar, QStatusBar {{ background: {WINDOW}; }}
    QMenuBar {{ border-bottom: 1px solid {LINE}; padding: 0 0 0 4px; }}
    QMenuBar::item {{ padding: 8px 9px 7px 9px; }}
    QMenuBar::item:disabled {{ color: {DISABLED}; }}
    QMenuBar::item:selected {{ background: {CONTROL}; }}
    QMenu {{ background: {PANEL}; border: 1px solid {HOVER}; padding: 3px 0; }}
    QMenu::item {{ padding: 4px 20px 4px 10px; }}
    QMenu::item:selected {{ background: {SELECTED}; }}
    QMenu::item:disabled {{ color: {DISABLED}; }}
    QMenu::separator {{ background: {HOVER}; height: 1px; margin: 3px 8px; }}
    QMenu::indicator {{ left: 7px; }}
    QStatusBar {{ border-top: 1px solid {LINE}; color: {MUTED}; }}
    QStatusBar::item {{ border: none; }}
    QStatusBar QLabel {{ color: {MUTED}; padding: 0 8px; }}
    QToolBar {{ background: {PANEL}; border: none; border-bottom: 1px solid {LINE}; padding: 4px 6px; spacing: 3px; }}
    QToolBar::separator {{ background: {LINE}; width: 1px; margin: 4px 6px; }}
    QToolButton {{ border: 1px solid transparent; border-radius: 4px; padding: 3px 4px; }}
    QToolButton:focus {{ border-color: {ACCENT}; }}
    QToolButton[popupMode="MenuButtonPopup"], QToolButton[popupMode="InstantPopup"] {{ padding-right: 14px; }}
    QToolButton::menu-indicator {{
        image: {url("down")}; width: 10px; height: 10px; subcontrol-position: right center; right: 3px;
    }}
    QToolButton::menu-button {{ border: none; width: 14px; }}
    QToolButton::menu-arrow {{ image: {url("down")}; width: 10px; height: 10px; }}
    QToolBarExtension {{ qproperty-icon: {url("right")}; padding: 0; }}
    QFileDialog #backButton {{ qproperty-icon: {url("left")}; }}
    QFileDialog #forwardButton {{ qproperty-icon: {url("right")}; }}
    QFileDialog #toParentButton {{ qproperty-icon: {url("up")}; }}
    QToolButton:hover {{ background: {HOVER}; }}
    QToolButton:checked, QToolButton:pressed {{ background: {SELECTED}; }}
    QToolButton[role="handle"] {{ background: {WINDOW}; border: none; border-radius: 0; padding: 0; }}
    QToolButton[role="handle"]:hover {{ background: {HOVER}; }}
    QToolButton[role="heading"] {{ background: transparent; color: {MUTED}; font-weight: bold; padding: 2px 0; }}
    QToolButton[role="heading"]:hover {{ color: {TEXT}; }}
    QPushButton, QComboBox, QAbstractSpinBox, QLineEdit {{
        background: {CONTROL}; border: 1px solid {CONTROL}; border-radius: 4px; padding: 2px 6px; min-height: 17px;
    }}
    QPushButton {{ padding: 2px 10px; }}
    QPushButton:hover, QComboBox:hover {{ background: {HOVER}; }}
    QPushButton:pressed, QPushButton:checked, QPushButton:default {{ background: {SELECTED}; }}
    QPushButton:focus, QComboBox:focus, QAbstractSpinBox:focus, QLineEdit:focus {{ border-color: {ACCENT}; }}
    QPushButton:disabled, QComboBox:disabled, QAbstractSpinBox:disabled, QLineEdit:disabled {{
        background: transparent; border-color: {LINE}; color: {DISABLED};
    }}
    QComboBox::drop-down {{ border: none; width: 18px; }}
    QComboBox::down-arrow {{ image: {url("down")}; width: 12px; height: 12px; }}
    QComboBox QAbstractItemView {{ background: {CONTROL}; selection-background-color: {SELECTED}; outline: none; }}
    QAbstractSpinBox::up-button, QAbstractSpinBox::down-button {{ border: none; width: 14px; }}
    QAbstractSpinBox::up-arrow {{ image: {url("up")}; width: 9px; height: 9px; }}
    QAbstractSpinBox::down-arrow {{ image: {url("down")}; width: 9px; height: 9px; }}
    QAbstractSpinBox[role="narrow"] {{ padding: 2px 0; }}
    QAbstractSpinBox[role="narrow"]::up-button, QAbstractSpinBox[role="narrow"]::down-button {{ width: 0; }}
    QCheckBox, QRadioButton {{ outline: none; }}
    QCheckBox::indicator, QListView::indicator, QMenu::indicator {{
        width: 11px; height: 11px; border: 1px solid {DISABLED}; border-radius: 3px; background: {HOVER};
    }}
    QRadioButton::indicator, QMenu::indicator:exclusive {{
        width: 10px; height: 10px; border: 1px solid {DISABLED}; border-radius: 6px; background: {HOVER};
    }}
    QCheckBox::indicator:checked, QListView::indicator:checked, QMenu::indicator:non-exclusive:checked {{
        background: {ACCENT}; border-color: {ACCENT}; image: {url("check")};
    }}
    QRadioButton::indicator:checked, QMenu::indicator:exclusive:checked {{
        background: {ACCENT}; border-color: {ACCENT};
    }}
    QCheckBox::indicator:disabled, QRadioButton::indicator:disabled {{ background: none; border-color: {LINE}; }}
    QCheckBox::indicator:checked:disabled, QRadioButton::indicator:checked:disabled {{ background: {DISABLED}; }}
    QCheckBox:focus, QRadioButton:focus {{ color: {ACCENT}; }}
    QCheckBox::indicator:focus, QRadioButton::indicator:focus {{ border-color: {TEXT}; }}
    QPlainTextEdit {{ background: {CONTROL}; border: 1px solid {CONTROL}; border-radius: 4px; }}
    QPlainTextEdit[readOnly="true"] {{ background: {PANEL}; border-color: {PANEL}; }}
    QPlainTextEdit:focus {{ border-color: {ACCENT}; }}
    QSlider::groove:horizontal {{ height: 3px; background: {HOVER}; border-radius: 1px; }}
    QSlider::handle:horizontal {{ background: {ACCENT}; width: 11px; margin: -4px 0; border-radius: 5px; }}
    QSlider::handle:horizontal:focus {{ background: {TEXT}; }}
    QSlider::handle:horizontal:disabled {{ background: {DISABLED}; }}
    QProgressBar {{ background: {CONTROL}; border: none; border-radius: 2px; max-height: 5px; }}
    QProgressBar::chunk {{ background: {ACCENT}; border-radius: 2px; }}
    QScrollArea {{ border: none; }}
    QScrollBar:vertical {{ background: {PANEL}; width: {SCROLL_BAR_PX}px; }}
    QScrollBar::handle:vertical {{ background: {HOVER}; border-radius: 4px; min-height: 30px; }}
    QScrollBar:horizontal {{ background: {PANEL}; height: {SCROLL_BAR_PX}px; }}
    QScrollBar::handle:horizontal {{ background: {HOVER}; border-radius: 4px; min-width: 30px; }}
    QScrollBar::handle:hover {{ background: {DISABLED}; }}
    QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
    QSplitter::handle {{ background: {LINE}; }}
    QSplitter::handle:hover {{ background: {ACCENT}; }}
    QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
    QTabWidget::pane {{ border: none; }}
    QTabBar::tab {{ padding: 6px 14px; color: {MUTED}; border-bottom: 2px solid transparent; }}
    QTabBar::tab:selected {{ color: {TEXT}; border-bottom-color: {ACCENT}; }}
    QTabBar::tab:selected:focus {{ background: {SELECTED}; }}
    QTabBar[role="workspaces"] {{ font-weight: bold; }}
    QTabBar[role="workspaces"]::tab {{ padding: 4px 14px; margin: 3px 1px; border: none; border-radius: 11px; }}
    QTabBar[role="workspaces"]::tab:hover {{ background: {CONTROL}; color: {TEXT}; }}
    QTabBar[role="workspaces"]::tab:selected {{ background: {SELECTED}; }}
    QLabel[role="hint"] {{ background: {CONTROL}; border-radius: 6px; padding: 8px 16px; font-size: 14px; }}
    QLabel[role="muted"] {{ color: {MUTED}; }}
    QLabel[role="warning"] {{ color: {WARNING}; }}
    QLabel[role="fault"] {{ color: {ERROR}; }}
    QLabel[role="tag"] {{
        background: {WARNING}; color: {CANVAS}; border-radius: 3px; padding: 0 4px; font-size: 10px; font-weight: bold;
    }}
    QLabel[role="badge"] {{
        background: {WARNING}; color: {CANVAS}; border-radius: 3px; padding: 0 8px; margin: 4px 0; font-weight: bold;
    }}
    QFrame[role="panel"] {{ background: {PANEL}; }}
    QFrame[role="cover"] {{ background: {WINDOW}; }}
    QFrame[role="popup"] {{ background: {PANEL}; border: 1px solid {HOVER}; }}
    QFrame[role="section"] {{ border-bottom: 1px solid {LINE}; }}
    QFrame[role="error"] {{ background: #3d2226; border-left: 3px solid {ERROR}; }}
    QFrame[role="caution"] {{ background: #3a3120; border-left: 3px solid {WARNING}; }}
    QTreeView, QTableView, QListWidget {{ background: {PANEL}; border: 1px solid {LINE}; outline: none; }}
    QTreeView:focus, QTableView:focus, QListWidget:focus {{ border-color: {FOCUS}; }}
    QListView[role="cards"] {{ background: {CANVAS}; border: 1px solid {CANVAS}; padding: 3px; }}
    QListView[role="cards"]:focus {{ border-color: {FOCUS}; }}
    QTreeView::item {{ min-height: 20px; }}
    QHeaderView::section {{ background: {WINDOW}; color: {MUTED}; border: none; padding: 3px 6px; }}
    QToolButton[role="choice"] {{ background: {PANEL}; border: 2px solid {LINE}; padding: 6px; }}
    QToolButton[role="choice"]:hover, QToolButton[role="choice"]:focus {{ border-color: {MUTED}; }}
    QToolButton[role="choice"]:checked {{ background: {SELECTED}; border-color: {ACCENT}; }}
    """
