import pytest

from bayeszoo.engines.toolchain import find_cmdstan


def pytest_collection_modifyitems(items):
    if find_cmdstan() is None:
        for item in items:
            if item.get_closest_marker("cmdstan"):
                item.add_marker(pytest.mark.skip(reason="CmdStan is not installed"))


@pytest.fixture(params=["embedded", pytest.param("cmdstan", marks=pytest.mark.cmdstan)])
def engine(request):
    return request.param


@pytest.fixture
def births():
    import bayeszoo as bz

    return bz.load_data("birthwt")
