"""Thorlabs motors on serial ports. Tested against emulators; no hardware has confirmed them."""
