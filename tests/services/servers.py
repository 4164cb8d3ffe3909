"""A real S3 server and a real Dask cluster, on 127.0.0.1 and free ports.

python -m tests.services.servers    # install SeaweedFS ahead of time
"""

import json
import math
import os
import re
import select
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from pathlib import Path

HOST = "127.0.0.1"
BUCKET = "pools"

_ROOT = Path(__file__).resolve().parents[2]
_INSTALLED = _ROOT / ".services"
_KEY, _SECRET = "made-up-key", "made-up-secret"
_START_SECONDS = 120


def seaweedfs():
    """The `weed` program, installed from conda-forge on first use."""
    weed = _INSTALLED / "env" / "bin" / "weed"
    if not weed.exists():
        if shutil.which("micromamba") is None:
            sys.exit("The service tests install SeaweedFS with micromamba, which is not on the PATH.")
        _INSTALLED.mkdir(exist_ok=True)
        (_INSTALLED / ".gitignore").write_text("*\n")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", _INSTALLED / "env"]
        subprocess.run([*create, "--override-channels", "-c", "conda-forge", "seaweedfs>=4.18"], check=True)
    return weed


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def s3_environment(port):
    """All that a client needs, so that it looks for no credentials of its own."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_REGION": "us-east-1",
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }


def use_only(environment, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


def wait_until(condition, what):
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError(f"waited {_START_SECONDS} s for {what}")


class _Service:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.processes = []

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def _spawn(self, *command, environment=()):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.folder,
                env={**inherited, **dict(environment)},
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process


class S3Server(_Service):
    def start(self):
        from obstore.exceptions import BaseError
        from obstore.store import S3Store

        roles = [
            f"{role}.port{kind}" for role in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        ports = dict(zip(roles, free_ports(len(roles)), strict=True))
        self.port = ports["s3.port"]
        self.environment = s3_environment(self.port)
        # Without Admin, writing to a bucket that is not there does not create it.
        user = {"name": "tests", "actions": ["Read", "Write", "List"]}
        user["credentials"] = [{"accessKey": _KEY, "secretKey": _SECRET}]
        (self.folder / "keys.json").write_text(json.dumps({"identities": [user]}))
        self._spawn(
            *(seaweedfs(), "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false"),
            *("-s3", "-s3.config=keys.json", "-s3.port.iceberg=0", "-volume.max=30"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"-{role}={port}" for role, port in ports.items()),
        )

        def takes_writes():
            filer = HTTPConnection(HOST, ports["filer.port"], timeout=5)
            filer.request("POST", f"/buckets/{BUCKET}/")
            filer.close()
            store = S3Store(
                BUCKET,
                endpoint=self.environment["AWS_ENDPOINT_URL"],
                access_key_id=_KEY,
                secret_access_key=_SECRET,
                client_options={"allow_http": True},
                retry_config={"max_retries": 0},
            )
            # A new server takes one write, and then holds the next until it has made its volumes.
            with suppress(BaseError):
                return all(store.put(f"ready/{size}", bytes(size)) for size in (4096, 1, 2))

        wait_until(takes_writes, "SeaweedFS")


class Cluster(_Service):
    """A scheduler and single-threaded worker processes, with nothing to restart a worker that dies."""

    def __init__(self, folder, environment=(), workers=2):
        super().__init__(folder)
        self._environment = {**dict(environment), "PYTHONPATH": str(_ROOT)}
        self._size = workers

    def start(self):
        from distributed import Client

        (port,) = free_ports(1)
        self.address = f"tcp://{HOST}:{port}"
        self.scheduler = self._dask("scheduler", "--port", port)
        self.workers = [self.add_worker() for _ in range(self._size)]
        with Client(self.address, timeout=_START_SECONDS, set_as_default=False) as client:
            wait_until(lambda: len(client.nthreads()) == self._size, "the workers")

    def add_worker(self):
        return self._dask("worker", self.address, "--no-nanny", "--nthreads", 1, "--local-directory", ".")

    def _dask(self, *arguments):
        loopback = ("--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0")
        return self._spawn(sys.executable, "-m", "dask", *arguments, *loopback, environment=self._environment)


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port, with faults on demand."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__((HOST, 0), None)
        self.port, self.target = self.server_address[1], target
        self.up, self.dropped = True, 0
        self.bytes_per_second = math.inf
        self.requests, self.hung = [], []
        self.release = threading.Event()
        """Lets the requests that hang go on to the server."""
        self._pattern, self._times = b"", 0
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.up = False
        self.release.set()
        self.shutdown()
        self.server_close()

    def hang(self, pattern, times=math.inf):
        """Leave unanswered the next requests whose first line matches."""
        self._pattern, self._times = pattern.encode(), times

    def finish_request(self, client, _address):
        with suppress(OSError), socket.create_connection((HOST, self.target)) as server:
            while True:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(2**16)
                if source is client and (line := re.match(rb"[A-Z]+ \S+(?= HTTP/1)", data)):
                    self._receive(line[0])
                if not data or not self.up:
                    self.dropped += not self.up
                    return
                time.sleep(len(data) / self.bytes_per_second)
                (server if source is client else client).sendall(data)

    def _receive(self, request):
        self.requests.append(request.decode())
        if self._times and re.search(self._pattern, request):
            self._times -= 1
            self.hung.append(request.decode())
            self.release.wait()


if __name__ == "__main__":
    print(seaweedfs())
