"""The systemd unit and the container files, as far as they can be checked without running them."""

import subprocess
import sys
from pathlib import Path

import yaml

from tcstream.config.load import load_config
from tests.servers import program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def test_the_shipped_config_keeps_its_store_where_the_service_may_write():
    config = load_config(DEPLOY / "tcstream.toml")
    assert config.store.url.get_secret_value() == "sqlite:////var/lib/tcstream/tcstream.db"
    assert "StateDirectory=tcstream\n" in (DEPLOY / "systemd/tcstream.service").read_text()
    assert "VOLUME /var/lib/tcstream\n" in (DEPLOY / "Dockerfile").read_text()


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "tcstream.service"
    text = (DEPLOY / "systemd/tcstream.service").read_text()
    unit.write_text(text.replace("/opt/tcstream/bin/tcstream", sys.executable))
    for check in (["verify"], ["security", "--offline=true", "--threshold=20"]):
        done = subprocess.run([program("systemd-analyze"), *check, unit], capture_output=True, text=True)
        assert done.returncode == 0 and unit.name not in done.stderr, done.stdout + done.stderr


def test_the_files_that_the_containers_are_given_exist():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    mounts = [volume.partition(":")[0] for service in services for volume in service["volumes"]]
    assert all((DEPLOY / mount).exists() for mount in mounts if mount.startswith("."))
    allowed = (ROOT / ".dockerignore").read_text().splitlines()
    for line in (DEPLOY / "Dockerfile").read_text().splitlines():
        for source in line.split()[1:-1] if line.startswith("COPY") and "--from" not in line else ():
            assert (ROOT / source).exists() and f"!{source}" in allowed
