import pytest

from tests.scale.support import Cluster


@pytest.fixture(autouse=True)
def _leave_logging_alone(monkeypatch):
    monkeypatch.setattr("postbay.cli.caring.configure_logging", lambda: None)


@pytest.fixture
def cluster(postgres_and_s3, tmp_path, dns):
    with Cluster(postgres_and_s3, tmp_path, dns) as nodes:
        yield nodes
