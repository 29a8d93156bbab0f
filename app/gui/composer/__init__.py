"""The figure composer. Its dialog is imported when it is first opened."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from polarlab.app.gui.base.workspace import Services
    from polarlab.app.gui.composer.dialog import Composer
    from polarlab.app.workflows.live.saving.shown import Shown


def open_composer(services: "Services", shown: "Shown", parent: "QWidget") -> "Composer":
    """There is one at a time, so that two cannot disagree about the figure that is remembered."""
    from polarlab.app.gui.composer.dialog import Composer

    for earlier in parent.window().findChildren(Composer):
        earlier.close()
    composer = Composer(services, shown, parent.window())
    composer.show()
    return composer
