"""The servers of a setup with many machines, each on loopback."""

import os
import shutil
import tempfile
from pathlib import Path

from beltwatch.processes.loopback import answers_in_time, free_port
from beltwatch.processes.programs import environment, run
from support.rig import Rig, until

S3_LOGIN = {"AWS_ACCESS_KEY_ID": "mine", "AWS_SECRET_ACCESS_KEY": "s3-secret-0123456789"}


class Servers(Rig):
    def __init__(self, folder):
        super().__init__(folder)
        self.ports = {name: free_port(0) for name in ("postgres", "s3", "mlflow", "prefect")}
        self.urls = {name: f"http://127.0.0.1:{port}" for name, port in self.ports.items()}
        # PostgreSQL refuses to run as root, and its own user cannot enter pytest's folder.
        self._database = Path(tempfile.mkdtemp(prefix="beltwatch-postgres-"))
        self._as_owner = {"cwd": self._database}
        if os.geteuid() == 0:
            shutil.chown(self._database, "postgres")
            self._as_owner["user"] = "postgres"

    def __exit__(self, *details):
        super().__exit__(*details)
        shutil.rmtree(self._database)

    def start_postgres(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        setup = ["-D", "data", "--no-sync", "--username", "mlflow", "--auth", "trust"]
        assert self.start("initdb", programs / "initdb", *setup, **self._as_owner).wait() == 0
        place = ["-h", "127.0.0.1", "-p", self.ports["postgres"]]
        self.start(
            "postgres", programs / "postgres", "-D", "data", "-k", "", *place, **self._as_owner
        )
        until(lambda: self.start("ready", programs / "pg_isready", *place).wait() == 0)

    def start_s3(self):
        ports = [f"-s3.port={self.ports['s3']}", "-s3.port.iceberg=0"]
        ports += [f"-{part}.port={free_port(0)}" for part in ("master", "volume", "filer")]
        ports += [f"-{p}.port.grpc={free_port(0)}" for p in ("master", "volume", "filer", "s3")]
        (self.folder / "s3").mkdir()
        place = ["-dir=s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        sizes = ["-master.volumeSizeLimitMB=100", "-volume.max=20", "-volume.minFreeSpace=10MiB"]
        self.start(
            "s3", "weed", "server", "-s3", *place, *ports, *sizes, env=environment(**S3_LOGIN)
        )

    def make_bucket(self, name):
        import s3fs

        self.wait_for("s3", "/healthz")
        key, secret = S3_LOGIN.values()
        s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=self.urls["s3"]).mkdir(name)

    def start_mlflow(self):
        store = f"postgresql://mlflow@127.0.0.1:{self.ports['postgres']}/postgres"
        options = ["--backend-store-uri", store, "--artifacts-destination", self.folder / "files"]
        env = environment(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
        self.start(
            "mlflow", "mlflow", "server", *options, "--workers=1", *self._at("mlflow"), env=env
        )

    def start_prefect(self):
        env = environment(
            PREFECT_HOME=str(self.folder / "prefect"),
            PREFECT_SERVER_LOGS_STREAM_OUT_ENABLED="true",
            PREFECT_SERVER_LOGS_STREAM_PUBLISHING_ENABLED="true",
        )
        self.start(
            "prefect", "prefect", "server", "start", "--no-ui", *self._at("prefect"), env=env
        )

    def start_worker(self, name, pool):
        folder = self.folder / "machines" / name
        folder.mkdir(parents=True)
        env = environment(PREFECT_HOME=str(self.folder / f"{name}-prefect"), **S3_LOGIN)
        self.start(
            name, "beltwatch", "worker", self.urls["prefect"], "--pool", pool, cwd=folder, env=env
        )

    def git_remote(self):
        run(self.folder, "git", "init", "--quiet", "--bare", "origin.git")
        return self.folder / "origin.git"

    def wait_for(self, name, path):
        is_up = answers_in_time(self.urls[name] + path, lambda: self.processes[name].poll() is None)
        assert is_up, (self.folder / f"{name}.err").read_text()

    def _at(self, name):
        return "--host", "127.0.0.1", "--port", self.ports[name]
