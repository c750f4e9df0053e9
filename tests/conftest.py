import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.servers import Server

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

os.environ["MPLBACKEND"] = "agg"
for variable in ("FITCAST_ADDRESS", "FITCAST_TOKEN", "FITCAST_TLS"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for every test that does not harm it."""
    with Server(tmp_path_factory.mktemp("server") / "data", warm_workers=0) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with server.client() as connected:
        yield connected


@pytest.fixture(scope="session")
def stub(server):
    return server.stub()


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets, with `nist/` and `real/` in it."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("PUBLIC_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: see CONTRIBUTING.md")
    return folder
