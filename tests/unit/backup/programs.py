"""A real S3 server (SeaweedFS) and the real age, from conda-forge."""

import contextlib
import json
import socket
import subprocess

from tests.lab import conda
from tests.lab.base import CACHE, wait_for

ACCESS_KEY, SECRET_KEY = "backup-access-key", "s3-secret-of-the-tests"
_PORTS = ("master.port", "volume.port", "filer.port", "s3.port")


def program(name):
    return conda.programs(CACHE / "backup-programs", "seaweedfs 4.18.*", "age") / name


@contextlib.contextmanager
def s3_server(folder, bucket, popen=subprocess.Popen):
    """Yield the value for k3s_backup_s3, and a client. It listens on the calling thread's loopback."""
    import boto3
    import botocore.config

    names = [name + kind for name in _PORTS for kind in ("", ".grpc")]
    with contextlib.ExitStack() as stack:
        ports = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "backup", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    argv = [program("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder}/s3.json", "-ip=127.0.0.1"]
    argv += ["-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3.port.iceberg=0", "-volume.minFreeSpace=0"]
    argv += ["-master.volumeSizeLimitMB=64", "-volume.max=40", *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    keys = {"aws_access_key_id": ACCESS_KEY, "aws_secret_access_key": SECRET_KEY}
    config = botocore.config.Config(retries={"total_max_attempts": 1}, proxies={})
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1", config=config, **keys)

    def serves():
        with contextlib.suppress(Exception):
            client.create_bucket(Bucket=bucket)
        with contextlib.suppress(Exception):
            client.put_object(Bucket=bucket, Key="probe", Body=b"x" * 2048)
            return client.delete_object(Bucket=bucket, Key="probe")

    with (folder / "log").open("w") as log, popen(argv, stdout=log, stderr=log, cwd=folder) as process:
        try:
            assert wait_for(serves, 90, pause=0.5), (folder / "log").read_text()[-3000:]
            yield {"endpoint": endpoint, "access_key": ACCESS_KEY, "secret_key": SECRET_KEY}, client
        finally:
            process.kill()
