import os
from importlib.util import find_spec

import pytest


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
