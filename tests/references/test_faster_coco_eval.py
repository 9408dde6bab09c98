import importlib.util

import pytest

from support.faster_clients import compare


@pytest.mark.parametrize("client", ["library", "torchmetrics", "ultralytics"])
def test_a_client_gives_the_figures_of_the_real_package(client):
    compare(client)


@pytest.mark.skipif(not importlib.util.find_spec("rfdetr"), reason="pip install --no-deps rfdetr")
def test_rfdetr_gives_the_figures_of_the_real_package():
    compare("rfdetr")
