"""A live Airflow as it runs in production: PostgreSQL, Redis and two Celery workers, all on loopback."""

import json
import os
import signal
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from tests.support.airflow import airflow_command
from tests.support.processes import free_port, is_listening, program, server_folder, serving, wait_until

PASSWORD = "test-password"
USERS = {"admin": "admin", "acme": "viewer"}
"""`tests/support/auth.py` lets a user other than admin read only the DAGs whose ids start with their name."""
PATIENCE = 600


class LiveAirflow:
    def __init__(self, folder, database, redis_port, environment):
        self.folder, self.port, self.processes = folder, free_port(), {}
        self.url = f"http://127.0.0.1:{self.port}"
        self.dags = folder / "dags"
        self.dags.mkdir()
        (folder / "passwords.json").write_text(json.dumps(dict.fromkeys(USERS, PASSWORD)))
        settings = {
            "core": {
                "executor": "CeleryExecutor",
                "dags_folder": self.dags,
                "dags_are_paused_at_creation": False,
                "auth_manager": "tests.support.auth.ByDagPrefix",
                "simple_auth_manager_users": ",".join(f"{name}:{role}" for name, role in USERS.items()),
                "simple_auth_manager_passwords_file": folder / "passwords.json",
                "fernet_key": "",
                "dagbag_import_timeout": 300,
                "hostname_callable": "socket.gethostname",
            },
            "database": {"sql_alchemy_conn": database.replace("postgresql:", "postgresql+psycopg:")},
            "api": {"base_url": self.url, "secret_key": "k" * 64},
            "api_auth": {"jwt_secret": "j" * 64},
            "workers": {"execution_api_timeout": 60},
            "dag_processor": {"min_file_process_interval": 3600, "dag_file_processor_timeout": 300},
            "scheduler": {
                "task_instance_heartbeat_timeout": 45,
                "task_instance_heartbeat_timeout_detection_interval": 2,
            },
            "celery": {
                "broker_url": f"redis://127.0.0.1:{redis_port}/0",
                "result_backend": f"redis://127.0.0.1:{redis_port}/1",
                "sync_parallelism": 1,
                "operation_timeout": 60,
            },
        }  # fmt: skip
        self.environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | environment
        for section, options in settings.items():
            self.environment |= {f"AIRFLOW__{section}__{name}".upper(): str(value) for name, value in options.items()}

    def start(self, name, *arguments):
        """Each component has a home and a temporary folder of its own."""
        home = self.folder / name
        home.mkdir(exist_ok=True)
        environment = self.environment | {"AIRFLOW_HOME": str(home), "TMPDIR": str(home)}
        with (self.folder / f"{name}.log").open("ab") as log:
            output = {"stdout": log, "stderr": log, "stdin": subprocess.DEVNULL}
            self.processes[name] = subprocess.Popen(airflow_command(*arguments), env=environment, cwd=home, **output)
        return self.processes[name]

    def start_worker(self, name):
        # Airflow's log servers listen on every interface, so none is started.
        quiet = ("--skip-serve-logs", "--without-mingle", "--without-gossip")
        self.start(
            name, "celery", "worker", "--concurrency", 2, "--celery-hostname", name, "-q", f"default,{name}", *quiet
        )

    def kill(self, name):
        """As a power cut does: the component and all its tasks at once."""
        process = self.processes.pop(name)
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGSTOP)
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        process.kill()
        process.wait()

    def wait(self, condition, what):
        def is_met():
            for name, process in self.processes.items():
                assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-5000:]
            time.sleep(0.2)
            return condition()

        return wait_until(is_met, what, PATIENCE)

    def client(self, user=None):
        client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        if user:
            token = client.post("/auth/token", json={"username": user, "password": PASSWORD}).json()["access_token"]
            client.headers["Authorization"] = f"Bearer {token}"
        return client

    def get(self, path, **query):
        return self.admin.get(f"/api/v2/{path}", params=query).raise_for_status().json()

    def trigger(self, dag_id, run_id="run"):
        body = {"dag_run_id": run_id, "logical_date": None}
        self.admin.post(f"/api/v2/dags/{dag_id}/dagRuns", json=body).raise_for_status()

    def finish(self, dag_id, run_id="run"):
        """Wait for a run, and give its task instances."""
        query = "SELECT 1 FROM dag_run WHERE dag_id = %s AND run_id = %s AND state IN ('success', 'failed')"
        self.wait(lambda: self.db.execute(query, [dag_id, run_id]).fetchone(), f"{dag_id} to end")
        return self.instances(dag_id, run_id)

    def instances(self, dag_id, run_id="run"):
        return self.get(f"dags/{dag_id}/dagRuns/{run_id}/taskInstances", limit=100)["task_instances"]

    def log(self, dag_id, run_id="run"):
        return "".join(
            path.read_text() for path in self.folder.glob(f"*/logs/dag_id={dag_id}/run_id={run_id}/**/*.log")
        )


@contextmanager
def running_airflow(database, dags, environment):
    """`dags` is the source of the one DAG file."""
    port = free_port()
    with ExitStack() as stack:
        folder = stack.enter_context(server_folder())
        redis = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
        stack.enter_context(serving(redis, port, folder / "redis.log"))
        live = LiveAirflow(folder, database, port, environment)
        stack.callback(lambda: [live.kill(name) for name in list(live.processes)])
        (live.dags / "dags.py").write_text(dags)
        assert live.start("migrate", "db", "migrate").wait() == 0, (folder / "migrate.log").read_text()
        del live.processes["migrate"]
        live.db = stack.enter_context(psycopg.connect(database, autocommit=True))
        live.start("api", "api-server", "--host", "127.0.0.1", "--port", live.port)
        live.start("scheduler", "scheduler", "--skip-serve-logs")
        live.start("parser", "dag-processor")
        live.start_worker("worker1")
        live.start_worker("worker2")
        live.wait(lambda: is_listening(live.port), "the API server")
        live.admin = stack.enter_context(closing(live.client("admin")))
        parsed = "SELECT 1 FROM serialized_dag UNION SELECT 1 FROM import_error"
        live.wait(lambda: live.db.execute(parsed).fetchone(), "the DAGs")
        assert not live.db.execute("SELECT stacktrace FROM import_error").fetchall()
        yield live
