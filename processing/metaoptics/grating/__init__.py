"""The off-axis matrix grating, which images ordinary light four times in each colour, through four analysers."""
