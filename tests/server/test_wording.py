import re
from pathlib import Path

import pytest

from hhmodel.server import wording

FOLDERS = [Path("/srv/my data/jobs"), Path("/mnt/pdb")]


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        (f"/srv/my data/jobs/{'0a' * 16}/input/my file: is empty", "my file: is empty"),
        ("x is taken from /home/ann/.cache/hhmodel/ez/1ez4.cif.gz.", "x is taken from 1ez4.cif.gz."),
        ("cannot download file:///mnt/mirror/ez/1ez4.cif.gz (gone)", "cannot download 1ez4.cif.gz (gone)"),
        ("try later, or give a folder with --templates", 'try later, or give the files under "Your own structures"'),
        ("no alignment has the number 9; `hhmodel hits` lists them", "no alignment has the number 9"),
        ("it names no templates; search with it: --db PREFIX", "it names no templates"),
        (
            "--trim leaves out A 1-5; --like 3LCK picks",
            '"Trim bare ends" leaves out A 1-5; "State like hit" 3LCK picks',
        ),
        *[(same, same) for same in ("'ak--hits--l' of 1abc/1-90 has a '/' or two", "see https://example.org/a/b")],
    ],
)
def test_a_message_names_fields_and_files_but_no_flag_or_folder(message, reworded):
    assert wording.for_clients(message, FOLDERS) == reworded


def test_each_field_is_on_the_page_under_that_name():
    page = (Path(wording.__file__).parent / "static/index.html").read_text()
    assert [label for label in wording.FIELDS.values() if not re.search(rf"> ?{label}\b", page)] == []
