import pytest


@pytest.fixture
def size(request):
    """Chooses between a test's quick form and, under --soak, its long one."""
    return lambda quick, long: long if request.config.getoption("--soak") else quick


def pytest_collection_modifyitems(config, items):
    if config.getoption("--soak"):
        for item in items:
            item.add_marker(pytest.mark.timeout(3600))
