"""The cluster's parts. Each starts when a test first needs it, and only under `--cluster`."""

import pytest

from tests.cluster.services import S3, Postgres, Ray


def pytest_addoption(parser):
    parser.addoption("--cluster", action="store_true", help="test on PostgreSQL, S3 and Ray")


@pytest.fixture(scope="session")
def cluster(request):
    if not request.config.getoption("--cluster"):
        pytest.skip("needs PostgreSQL, S3 and Ray: .ci/cluster installs them and passes --cluster")


@pytest.fixture(scope="session")
def postgres(cluster):
    with Postgres() as running:
        yield running


@pytest.fixture(scope="session")
def s3(cluster):
    with S3() as running:
        yield running


@pytest.fixture(scope="module")
def ray(cluster):
    with Ray() as running:
        yield running


@pytest.fixture(scope="session")
def new_store(postgres, s3):
    """Makes the settings of an empty store that replicas can share."""
    return lambda: {"database": postgres.new_database(), "datasets": s3.new_location()}
