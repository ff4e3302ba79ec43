"""A real S3-compatible server on loopback."""

import json
from contextlib import contextmanager
from pathlib import Path

import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.programs import find_program
from tests.server import free_port, running, wait_until

KEY, SECRET = "test-key", "test-secret"


class Seaweed:
    """Holds one bucket, `sky`. `variables` leave a client no reason to look anywhere else."""

    def __init__(self, folder):
        self._folder, self._program = folder, find_program("weed")
        ports = set()
        while len(ports) < 8:
            ports.add(free_port())
        roles = ("master", "volume", "filer", "s3")
        self._ports = {f"{role}.{kind}": ports.pop() for role in roles for kind in ("port", "port.grpc")}
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }

    @contextmanager
    def running(self):
        credentials = [{"accessKey": KEY, "secretKey": SECRET}]
        identities = self._folder / "identities.json"
        identities.write_text(
            json.dumps({"identities": [{"name": "test", "credentials": credentials, "actions": ["Admin"]}]})
        )
        command = [
            *(self._program, "server", "-s3", f"-s3.config={identities}", f"-dir={self._folder}"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.preStopSeconds=0"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with running(command, self._ports["s3.port"], cwd=self._folder, env={"HOME": self._folder}) as server:
            try:
                httpx.post(f"http://127.0.0.1:{self._ports['filer.port']}/buckets/sky/", trust_env=False)
                wait_until(self._accepts_writes, interval=0.2)
                yield server
            finally:
                # Its orderly shutdown takes a quarter of a minute, to save data that nobody wants.
                server.process.kill()
                for port in self._ports.values():
                    for socket in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                        socket.unlink()

    def store(self, prefix):
        return S3Store(
            "sky",
            prefix=prefix,
            endpoint=self.variables["AWS_ENDPOINT_URL"],
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
        )

    def _accepts_writes(self):
        try:
            self.store("probe").put("probe", b"?")
        except (BaseError, OSError):
            return False
        return True
