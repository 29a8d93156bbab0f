"""The sections of side panels, and the choices, that every holder of a viewer may show."""
