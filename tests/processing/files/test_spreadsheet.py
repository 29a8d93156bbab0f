import csv
import io
import random

import pytest

from polarlab.processing.storage.spreadsheet import spreadsheet_text

PLAIN = ["Marker 1", "a;c", "Decay 2", "Octant3", "10x lens", "2nd", "(left)", "_a", "#3 well", "a\tb", "a\nb", "µ 5"]
PLAIN += ["/data/run 1", "E1", "T2", "1a", "May", "left; right", 'the "best"', "a-b", "日本 1", ""]
VALUES = ["007", "1.50", "1e5", "2E-3", "5%", "$3", "(4)", "1/2", "10:30", "3 pm", "mar-1", "1 March", "Sept2", "TRUE"]
VALUES += ["2020-01-02T10:00", "#N/A"]
FORMULAS = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", '"=a"', "\uff1da", "'a"]


@pytest.mark.parametrize("name", PLAIN)
def test_a_name_that_stays_text_is_unchanged(name):
    assert spreadsheet_text(name) == name


@pytest.mark.parametrize("name", VALUES + FORMULAS)
def test_any_other_follows_an_apostrophe(name):
    assert spreadsheet_text(name).startswith("'")
    assert spreadsheet_text(name).replace("'", "") == name.replace("'", "")


def test_no_separator_makes_a_formula_of_any_name():
    generator = random.Random(0)
    for _ in range(3000):
        name = "".join(generator.choices('a1=+-@;,\t\r\n" ', k=generator.randint(1, 6)))
        csv.writer(text := io.StringIO()).writerow(["x", spreadsheet_text(name), "y"])
        for separator in ",;\t":
            rows = csv.reader(io.StringIO(text.getvalue(), newline=""), delimiter=separator)
            assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for row in rows for cell in row), name
