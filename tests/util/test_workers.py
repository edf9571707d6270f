import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import joblib
import pandas as pd
import pytest

import hbelief as hb
from hbelief._util.progress import Progress
from hbelief._util.workers import Workers
from hbelief.results.simulations import bootstrap as bootstrapping
from tests.conftest import PEARCE_HALL, ROOT, require


def test_each_process_unpacks_the_work_once_and_uses_one_core():
    seen = []

    def work(job):
        seen.append(job)
        return os.getpid(), len(seen), joblib.cpu_count()

    cores, answers = joblib.cpu_count(), dict(Workers().run(work, range(8)))
    table = pd.DataFrame(answers.values(), columns=["process", "seen", "cores"])
    assert sorted(answers) == list(range(8)) and (table["cores"] == 1).all() and joblib.cpu_count() == cores
    assert table.groupby("process")["seen"].max().sum() == 8
    assert (os.getpid() in set(table["process"])) == (cores == 1)


def test_a_job_s_refusal_reaches_the_caller():
    def refuse(job):
        raise hb.InputError(f"no {job}")

    with pytest.raises(hb.InputError, match="no "):
        list(Workers().run(refuse, [1, 2]))


def test_a_scheduler_that_is_not_there(monkeypatch):
    require("distributed")
    monkeypatch.setattr("hbelief._util.workers._SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(hb.InputError, match="No Dask scheduler answers"):
            list(Workers(f"tcp://127.0.0.1:{deaf.getsockname()[1]}").run(abs, [1]))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two worker processes, all on loopback. Nothing restarts a worker."""
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with require("distributed").LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as started:
        command = [
            sys.executable, "-m", "distributed.cli.dask_worker", started.scheduler_address, "--host", "127.0.0.1",
            "--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0",
            "--local-directory", tmp_path,
        ]  # fmt: skip
        workers = {
            name: subprocess.Popen([*command, "--name", name], cwd=ROOT, stderr=subprocess.DEVNULL) for name in "ab"
        }
        try:
            started.wait_for_workers(2, timeout=120)
            yield started, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


@pytest.mark.slow
def test_a_cluster_gives_the_local_numbers_though_a_worker_is_killed(cluster, optimists, tmp_path, monkeypatch):
    started, workers = cluster
    monkeypatch.setattr(bootstrapping, "_MOST_IN_A_JOB", 2)
    result = hb.fit(optimists, ["rw", "asymmetric"], method="map", progress=False)
    options = {"rivals": ["rw", PEARCE_HALL], "replicates": 12, "progress": False}
    local = bootstrapping.bootstrap(result, workers=1, **options)

    with ThreadPoolExecutor(1) as thread:
        out = tmp_path / "out"
        running = thread.submit(
            bootstrapping.bootstrap, result, scheduler=started.scheduler_address, out=out, **options
        )
        busy = []
        while not (running.done() or (busy and any(out.glob("replicates/*.parquet")))):
            time.sleep(0.01)
            busy = [worker.name for worker in list(started.scheduler.workers.values()) if worker.processing]
        assert not running.done(), running.result()
        workers[busy[0]].kill()
        assert len(list(out.glob("replicates/*.parquet"))) < 12
        remote = running.result(timeout=300)
    assert len(started.scheduler.workers) == 1
    pd.testing.assert_frame_equal(remote.replicates, local.replicates, check_exact=True)


@pytest.mark.slow
def test_jobs_wait_a_while_for_a_worker_once_the_last_has_left_and_then_stop(monkeypatch, capsys):
    monkeypatch.setattr("hbelief._util.workers._SECONDS_BETWEEN_LOOKS", 0.05)
    monkeypatch.setattr("hbelief._util.workers._MINUTES_WITHOUT_WORKERS", 0.05)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with require("distributed").LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", host="127.0.0.1", scheduler_kwargs=quiet,
        dashboard_address="127.0.0.1:0", worker_dashboard_address="127.0.0.1:0",
    ) as started:  # fmt: skip
        finished, said = Workers(started.scheduler_address).run(time.sleep, [0.05] * 400, Progress()), ""
        next(finished)
        started.scale(0)
        deadline = time.monotonic() + 60
        while "last worker has left" not in said:
            assert time.monotonic() < deadline
            said += capsys.readouterr().err
            time.sleep(0.05)
        started.scale(1)
        # For longer than it would have waited.
        assert len(list(islice(finished, 80))) == 80
        started.scale(0)
        with pytest.raises(hb.ServiceError, match=r"last worker left, and none joined within 0\.05 minutes"):
            list(finished)


@pytest.mark.slow
def test_processes_that_compile_at_once_share_a_cold_cache(tmp_path):
    script = """
import numpy as np
from hbelief.engine.likelihood import Likelihood
from hbelief.learners.lookup import get_learner
from hbelief.logs.lanes import Lanes
first, yes = np.array([[True, False]] * 2), np.ones(2, bool)
lanes = Lanes(np.array([2]), np.array([0]), first, first | True, first, np.ones((2, 2)), ~yes, yes)
likelihood = Likelihood(get_learner("rw"), lanes)
print(flush=True)
input()
print(likelihood.value(np.array([[[0.5], [4.0]]])).item())
"""
    cold = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    racing = [subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, env=cold, **pipes) for _ in range(3)]
    for racer in racing:
        racer.stdout.readline()
    for racer in racing:
        racer.stdin.write(b"\n")
    # The first choice is even, and the second has a logit of 4 * 0.25.
    assert [float(racer.communicate()[0]) for racer in racing] == pytest.approx([-0.693147 - 0.313262] * 3, abs=1e-5)
    assert any(tmp_path.rglob("*.nbc"))


@pytest.mark.slow
def test_a_fit_is_the_same_wherever_its_learners_run(cluster, optimists):
    frame = optimists[optimists["subject"].isin(optimists["subject"].unique()[:6])]
    frame = frame.assign(group=pd.factorize(frame["subject"])[0] % 2)
    how = {"formulas": "beta ~ group", "sampling": hb.Sampling(2, 200, 400), "progress": False}
    here, *elsewhere = (
        hb.fit(frame, ["rw", PEARCE_HALL], **how, **where)
        for where in ({}, {"workers": 2}, {"scheduler": cluster[0].scheduler_address})
    )
    for other in elsewhere:
        for table in ("map", "summary", "comparison", "trials"):
            pd.testing.assert_frame_equal(getattr(other, table), getattr(here, table), check_exact=True)
