import pytest

from service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory, data_dir):
    folder = tmp_path_factory.mktemp("service")
    with Service(folder / "log", "--sample", data_dir=folder, cors_origins="https://gis.example") as running:
        running.data_dir = folder
        yield running
