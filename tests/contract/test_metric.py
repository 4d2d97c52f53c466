from dataclasses import replace

import pytest

from fairaudit.contract import Metric


def test_a_changed_row_is_what_replace_gives_and_leaves_the_first_alone():
    row = Metric("gap", 1.0, 0.5, 1.5, "sex", "F", most=2)
    assert row.changed(status="pass", least=-2) == replace(row, status="pass", least=-2)
    assert (row.status, row.least) == (None, None)
    with pytest.raises(TypeError, match="no field 'stauts'"):
        row.changed(stauts="pass")
