"""A real table to try fairaudit on. It ships with the package, so nothing is downloaded."""

from importlib.resources import files

import pandas as pd

__all__ = ["body_fat"]


def body_fat() -> pd.DataFrame:
    """Return a published body-fat formula's estimates, beside body scans of the same adults.

    The people are those aged 18 to 59 with complete records in the US National Health and Nutrition
    Examination Survey 2017–2018 (CDC/NCHS, public domain), without its survey weights.

    Returns:
        A row per person. `score` is body fat in percent by the formula of Deurenberg, Weststrate
            and Seidell (1991), and `fair` is body fat by DXA scan. The other columns are `row`,
            `age`, `income_ratio` (to the poverty line), `sex`, `ethnicity`, `bmi`, `height_cm`
            and `waist_cm`.

    Examples:
        >>> fairaudit.datasets.body_fat()[["score", "fair", "age", "sex"]].head(2)
           score  fair  age     sex
        0  23.56  23.9   32    Male
        1  23.66  30.5   22  Female
    """
    with (files("fairaudit") / "data" / "nhanes_bodyfat.csv.gz").open("rb") as file:
        return pd.read_csv(file, compression="gzip")
