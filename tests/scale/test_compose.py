"""The compose file is read, not run: the tests have no container engine."""

import re
from pathlib import Path

import pytest
import yaml

from postbay.config.settings import load_settings

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.mark.parametrize("name", ["mx1", "mx2"])
def test_the_documented_variables_give_each_node_valid_settings(name, monkeypatch):
    page = (DEPLOY.parent / "docs" / "scaling.md").read_text()
    variables = dict(re.findall(r"^([A-Z0-9_]+)=(.+)$", page, re.MULTILINE))
    text = re.sub(r"\$\{(\w+):\?\}", lambda use: variables[use[1]], (DEPLOY / "compose.yaml").read_text())
    service = yaml.safe_load(text)["services"][name]
    for variable, value in service["environment"].items():
        monkeypatch.setenv(variable, value)
    settings = load_settings(DEPLOY / "docker.toml")
    assert (settings.hostname, settings.storage.blobs) == (f"{name}.example.com", "s3://mail/postbay")
    assert service["secrets"][0]["target"] == str(settings.admin_key_file)
