"""Whom a ratio study counts."""

import numpy as np
import pandas as pd

import fairaudit


def test_unsold_homes_are_not_among_the_sales_that_were_left_out(rng):
    value = rng.lognormal(12, 0.4, 1500)
    price = np.where(np.arange(1500) < 500, value * rng.lognormal(0, 0.09, 1500), np.nan)
    price[0] = 0
    table = pd.DataFrame({"value": value, "price": price})
    result = fairaudit.audit(
        table, score="value", fair="price", analyses="ratio-study", real=0, correct=False
    )
    (note,) = (f["message"] for f in result.summary["findings"] if f["code"] == "sales-left-out")
    assert note.startswith("The ratio study leaves out 1 sale with")
