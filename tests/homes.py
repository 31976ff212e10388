"""A small made-up table with a number, a category and a column of two levels."""

import numpy as np
import pandas as pd


def homes(n=120):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "area": rng.normal(size=n),
            "region": rng.choice(["north", "south", "east", "서울"], n, p=[0.4, 0.3, 0.2, 0.1]),
            "garden": rng.choice(["no", "yes"], n),
        }
    )
    effects = X["region"].map({"north": 0, "south": 0.4, "east": -0.3, "서울": 1}) + 0.2 * (
        X["garden"] == "yes"
    )
    return X, 3 + 0.5 * X["area"] + effects + 0.1 * rng.normal(size=n)
