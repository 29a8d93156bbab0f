import logging

from polarlab.app.workflows.places import default_output_folder, log_file, settings_folder, start_logging


def test_polarlab_home_moves_every_place(polarlab_home):
    assert all(polarlab_home in place().parents for place in (settings_folder, log_file, default_output_folder))


def test_each_record_is_logged_once_in_any_script():
    start_logging()
    start_logging()
    logging.getLogger("polarlab.test").info("偏光")
    assert log_file().read_text("utf-8").count("偏光") == 1
