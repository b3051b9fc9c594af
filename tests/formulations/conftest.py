import os
from importlib.util import find_spec

import pytest


def pytest_configure(config):
    # A process keeps the first Ipopt library that it loads, so run these apart from the rest.
    config.addinivalue_line("markers", "cyipopt: solves through cyipopt")


@pytest.fixture(
    params=["bundled", pytest.param("cyipopt", marks=pytest.mark.cyipopt), "executable"]
)
def ipopt(request):
    """Each way to reach Ipopt."""
    if request.param == "cyipopt" and not find_spec("cyipopt"):
        pytest.skip("cyipopt is not installed")
    if request.param != "executable":
        return request.param
    if not os.environ.get("INVTRAFFIC_IPOPT"):
        pytest.skip("set INVTRAFFIC_IPOPT to an ipopt executable")
    return os.environ["INVTRAFFIC_IPOPT"]
