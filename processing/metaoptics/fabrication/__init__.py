"""From a design to what a cleanroom needs: layouts, their rule check, and the pillars' true transmissions."""

ORIENTATION = (
    "Each layout is seen from the pillars' side, which faces the sensor. Light enters through the substrate and comes "
    "towards the viewer. The origin is on the optical axis, +x is the right and +y the top of the scene as displayed. "
    "Column 0 lies at the least x and row 0 at the greatest y. Side a is turned counter-clockwise from +x."
)
