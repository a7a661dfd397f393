"""Runs the DAG and the Slurm script, and gives the other files of deploy/ to their validators."""

import getpass
import json
import os
import re
import socket
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("SNUG_BUILD", "build")).resolve()
DEPLOY, TOOLS = ROOT / "deploy", ROOT / ".deps" / "deploy" / "bin"
ROWS = ROOT / "tests" / "saved_runs" / "rows.csv"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}:/usr/sbin")


def run(*words, ok=True):
    done = subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, timeout=300)
    assert (done.returncode == 0) == ok, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    ("name", "before", "after", "right", "wrong"),
    [
        ("Dockerfile", [TOOLS / "hadolint"], [], "WORKDIR /work", "WORKDIR work"),
        ("compose.yaml", ["docker-compose", "-f"], ["config"], "capabilities:", "capability:"),
        ("job.yaml", [TOOLS / "kubernetes-validate", "--strict"], [], "onExitCodes:", "onExitCode:"),
    ],
)
def test_the_validator_passes_the_file_and_not_a_spoilt_copy(name, before, after, right, wrong):
    run(*before, DEPLOY / name, *after)
    Path("deploy").mkdir()
    Path("deploy", name).write_text((DEPLOY / name).read_text().replace(right, wrong))
    run(*before, Path("deploy", name), *after, ok=False)


def test_snug_takes_the_jobs_arguments_and_a_second_pod_finds_the_run():
    words = re.search(r"args: \[(.*)\]", (DEPLOY / "job.yaml").read_text())[1].split(", ")
    Path("homes.csv").write_text(ROWS.read_text().replace("amount", "price"))
    first, second = (json.loads(run("snug", *words).splitlines()[-1]) for _ in range(2))
    assert first["metrics"] == second["metrics"]


def test_the_dag_puts_the_result_into_xcom(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
    Path("dags").mkdir()
    Path("dags/snug.py").write_bytes((DEPLOY / "airflow_dag.py").read_bytes())
    run(TOOLS / "airflow", "db", "migrate")
    words = [TOOLS / "airflow", "dags", "test", "snug_train", "--conf"]
    conf = {"data": str(ROWS), "target": "amount", "runs": str(tmp_path / "runs")}
    log = run(*words, json.dumps(conf))
    with closing(sqlite3.connect("airflow.db")) as database:
        ((value,),) = database.execute("SELECT value FROM xcom WHERE task_id = 'train'")
    result = json.loads(value)
    assert result["plan"]["device"] == "cpu"
    assert Path(result["run"], "model.json").exists()
    assert f"{result['run']} was trained on cpu" in log
    assert "a retry would not help" in run(*words, json.dumps({**conf, "target": "absent"}), ok=False)


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline, "".join(path.read_text() for path in Path().glob("slurm*.[lo]*"))
        time.sleep(0.2)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def _cluster(tmp_path, monkeypatch):
    """One node with no authentication, which is why it must listen on loopback alone."""
    host, user = socket.gethostname(), getpass.getuser()
    ports = free_port(), free_port()
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm listens on the host's own name, which here is not loopback")
    Path("slurm.conf").write_text(
        f"ClusterName=test\nSlurmctldHost={host.split('.')[0]}(127.0.0.1)\nSlurmUser={user}\nSlurmdUser={user}\n"
        f"SlurmctldPort={ports[0]}\nSlurmdPort={ports[1]}\nCommunicationParameters=NoCtldInAddrAny,NoInAddrAny\n"
        "AuthType=auth/none\nCredType=cred/none\nAuthInfo=cred_expire=5\nProctrackType=proctrack/linuxproc\n"
        f"StateSaveLocation={tmp_path}/state\nSlurmdSpoolDir={tmp_path}/spool\nMailProg=/bin/true\n"
        f"SlurmctldPidFile={tmp_path}/control.pid\nSlurmdPidFile={tmp_path}/node.pid\n"
        "SlurmdParameters=config_overrides\nSchedulerParameters=sched_interval=1,batch_sched_delay=0\n"
        f"NodeName=node NodeHostname={host.split('.')[0]} NodeAddr=127.0.0.1 CPUs=8 RealMemory=16384\n"
        "PartitionName=all Nodes=node Default=YES\n"
    )
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    with open("slurm.log", "w") as log:
        daemons = [
            subprocess.Popen(words, stdout=log, stderr=log)
            for words in (["slurmctld", "-D"], ["slurmd", "-D", "-Nnode"])
        ]
    try:
        wait_for(lambda: "idle" in subprocess.run(["sinfo"], capture_output=True, text=True, check=False).stdout)
        sockets = Path("/proc/net/tcp").read_text()
        assert all(re.search(rf"7F:{port:04X} 00000000:0000", sockets) for port in ports)
        yield
        run("scancel", f"--user={user}")
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


@pytest.mark.usefixtures("_cluster")
@pytest.mark.parametrize(
    "stop", [["scancel", "--batch", "--signal=USR1"], ["scontrol", "requeue"]], ids=["time", "preempted"]
)
def test_a_slurm_job_that_is_stopped_queues_again_and_ends_with_the_same_model(stop):
    words = [
        "train",
        ROWS,
        "--target=amount",
        "--model=mlp",
        "--set=hidden=512,512",
        "--epochs=2000",
        "--batch-size=16",
    ]
    job = run("sbatch", "--parsable", "--gres=none", "--cpus-per-task=1", DEPLOY / "slurm.sh", *words).split()[-1]
    folder, log = Path("runs", job), Path(f"slurm-{job}.out")

    def state_is(name):
        return f"JobState={name}" in run("scontrol", "show", "job", job)

    wait_for((folder / "settings.yaml").exists)
    run(*stop, job)
    wait_for(lambda: state_is("PENDING"))
    assert (folder / "checkpoint.snug").exists()
    wait_for(lambda: state_is("COMPLETED"))
    assert f"resuming {folder}" in log.read_text()
    assert json.loads(log.read_text().splitlines()[-1])["run"] == str(folder)
    run("snug", *words, "--threads=1", "--out=unbroken")
    assert (folder / "model.safetensors").read_bytes() == Path("unbroken/model.safetensors").read_bytes()
