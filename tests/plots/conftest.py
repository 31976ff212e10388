import matplotlib.pyplot as plt
import pytest


@pytest.fixture(autouse=True)
def _headless_figures():
    plt.switch_backend("agg")
    yield
    plt.close("all")
