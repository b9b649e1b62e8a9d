"""Real schedulers and workers, an S3 server, and the faults that they suffer."""

import functools
import http.server
import os
import signal
import subprocess
import sys
import threading
import uuid

import cloudpickle
import dask
import fsspec
import pandas as pd
import psutil
import pytest
import yaml
from distributed import Client, LocalCluster, Security
from PIL import Image

from phm_dask import PhmError, cluster, load_model
from phm_dask.demo.scenes import Scenery, write_scenes
from phm_dask.files import stores
from phm_dask.graphs.cluster import (
    _BAR,
    active_client,
    bag_of,
    compute,
    in_background,
    persist,
    shared,
)
from tests.running import (
    LOOPBACK,
    PHM,
    PYTHON,
    ROOT,
    contents,
    phm,
    running_cluster,
    started,
    wait_until,
)
from tests.tiny import blob_detector, blob_image, write_blob_images

COUNT = 70


@pytest.fixture(scope="module")
def cluster_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def scheduler(s3, cluster_folder):
    with running_cluster(cluster_folder) as address:
        yield address


@pytest.fixture
def job(tmp_path):
    """The arguments of a job, whose undisturbed output is in calm.parquet."""
    write_blob_images(tmp_path / "images", COUNT)
    blob_detector(watch=tmp_path).save(tmp_path / "model")
    arguments = ["detect", tmp_path / "model", tmp_path / "images", "-o"]
    assert phm(*arguments, tmp_path / "calm.parquet") == 0
    (tmp_path / "calls").unlink()
    return [*arguments, tmp_path / "found.parquet"]


def assert_undisturbed(folder):
    assert contents(folder / "found.parquet") == contents(folder / "calm.parquet")
    assert not (folder / "found.parquet.unfinished").exists()


def test_a_cluster_gives_the_same_bytes_with_one_thread_a_task(job, scheduler, tmp_path):
    assert phm(*job, "--scheduler", scheduler) == 0
    assert_undisturbed(tmp_path)
    calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    assert len({process for process, _ in calls}) == 2
    assert {threads for _, threads in calls} == {"1"}


@pytest.mark.parametrize("bars", [False, True])
def test_compute_and_persist_agree_on_both_schedulers(scheduler, monkeypatch, capsys, bars):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: bars)
    monkeypatch.setitem(_BAR, "delay", 0)

    def run():
        (kept,) = persist(bag_of(range(100)).map(divmod, shared(7)), title="Dividing")
        return compute({"all": kept, "sums": [kept.pluck(1).sum()]}, 5)

    with cluster(scheduler=scheduler):
        remote = run()
    assert ("Dividing" in capsys.readouterr().err) == bars
    assert remote == run() == ({"all": [divmod(i, 7) for i in range(100)], "sums": [295]}, 5)


def test_the_model_is_in_the_graph_once(tmp_path):
    detector = blob_detector(labels=("x" * 10**6,))
    frame = detector.detect(write_blob_images(tmp_path, 40))
    assert 1e6 < len(cloudpickle.dumps(dict(frame.optimize().dask))) < 1.2e6


@pytest.mark.parametrize("name", ["scene.tif", "scene.png"])
def test_the_tiles_of_one_scene_go_to_both_workers(scheduler, tmp_path, name):
    squares = [(x, y, 20, 200) for x in range(5, 1980, 90) for y in range(5, 1980, 90)]
    Image.fromarray(blob_image(squares, (2000, 2000))).save(tmp_path / name)
    detector = blob_detector(watch=tmp_path, tiles={"size": 256})
    with cluster(scheduler=scheduler):
        assert len(detector.detect(tmp_path / name).compute()) == len(squares)
    assert len(set((tmp_path / "calls").read_text().splitlines())) == 2


def test_a_worker_that_is_killed(job, scheduler, tmp_path):
    (tmp_path / "die").touch()
    assert phm(*job, "--scheduler", scheduler) == 0
    assert not (tmp_path / "die").exists()
    assert_undisturbed(tmp_path)
    with Client(scheduler) as client:
        client.wait_for_workers(2, timeout=120)


@pytest.mark.parametrize(
    ("stop", "remote"), [(signal.SIGKILL, False), (signal.SIGINT, False), (signal.SIGKILL, True)]
)
def test_a_client_that_is_stopped_and_run_again(job, scheduler, tmp_path, stop, remote):
    job += ["--scheduler", scheduler] * remote
    (tmp_path / "hang").touch()
    with started(*PHM, *job, stderr=subprocess.PIPE) as client:
        wait_until(lambda: list(tmp_path.glob("*.unfinished/*/part-*")))
        client.send_signal(stop)
        assert b"Traceback" not in client.communicate()[1]
        assert client.returncode != 0
    assert not (tmp_path / "found.parquet").exists()
    kept = {file.name: file.stat().st_ino for file in tmp_path.glob("*.unfinished/*/part-*")}
    (tmp_path / "hang").unlink(missing_ok=True)
    assert phm(*job) == 0
    assert contents(tmp_path / "found.parquet") == contents(tmp_path / "calm.parquet")
    assert kept == {name: (tmp_path / "found.parquet" / name).stat().st_ino for name in kept}


def test_workers_that_cannot_see_a_path(scheduler, tmp_path):
    images = write_blob_images(tmp_path, 3)
    private = f"memory://{uuid.uuid4().hex}"  # each process has its own
    fsspec.filesystem("memory").put_file(images[1], f"{private}/a.png")
    with cluster(scheduler=scheduler):
        with pytest.raises(PhmError, match=r"workers cannot see memory://.*a\.png"):
            blob_detector().detect_to([*images, f"{private}/a.png"], tmp_path / "found.csv")
        with pytest.raises(PhmError, match=r"workers cannot see memory://.*found"):
            blob_detector().detect_to(images, f"{private}/found.parquet")


def test_model_images_and_results_on_s3(job, scheduler, s3, bucket, tmp_path):
    s3.put([str(file) for file in sorted(tmp_path.glob("images/*"))[:9]], f"{bucket}/images/")
    blob_detector(labels=("old",)).save(f"{bucket}/model")
    blob_detector().save(f"{bucket}/model", overwrite=True)
    assert len(s3.ls(f"{bucket}/model")) == 2
    arguments = ["detect", f"{bucket}/model", f"{bucket}/images", "-o", f"{bucket}/found.parquet"]
    assert phm(*arguments, "--scheduler", scheduler) == 0
    assert phm(*arguments) == 1
    found, calm = pd.read_parquet(arguments[-1]), pd.read_parquet(tmp_path / "calm.parquet")
    assert found.image[0] == f"{bucket}/images/0001.png"
    pd.testing.assert_frame_equal(found.iloc[:, 1:], calm.iloc[:9, 1:])
    assert not s3.exists(f"{bucket}/found.parquet.unfinished")
    s3.rm(s3.glob(f"{bucket}/model/*/packed/c/0"))
    with pytest.raises(PhmError, match="damaged"):
        load_model(f"{bucket}/model")


@pytest.mark.parametrize(
    ("options", "commands"),
    [(["--set", "ranking.effort=0.2"], ["detect"]), (["--weak"], ["detect", "classify"])],
    ids=["detector", "weak"],
)
def test_real_models_are_the_same_on_a_cluster_with_s3(
    scheduler, s3, bucket, tmp_path, options, commands
):
    data = write_scenes(str(tmp_path / "data"), 12, Scenery(kinds=("fish", "key"), objects=1), 0)
    s3.put(f"{tmp_path}/data/", f"{bucket}/data/", recursive=True)
    remote_data = tmp_path / "remote.csv"
    labels = pd.read_csv(data, dtype=str)
    labels["image"] = f"{bucket}/data/" + labels.image.str.removeprefix(f"{tmp_path}/data/")
    labels.to_csv(remote_data, index=False)
    remote = ["--scheduler", scheduler]
    assert phm("train", data, "-o", tmp_path / "here", *options) == 0
    assert phm("train", remote_data, "-o", f"{bucket}/there", *options, *remote) == 0
    s3.get(f"{bucket}/there/", f"{tmp_path}/there/", recursive=True)
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
    for command in commands:
        arguments = [command, tmp_path / "here", data, "--overwrite", "-o"]
        assert phm(*arguments, tmp_path / "calm.parquet") == 0
        assert phm(*arguments, tmp_path / "found.parquet", *remote) == 0
        assert len(pd.read_parquet(tmp_path / "found.parquet")) > 5
        assert_undisturbed(tmp_path)


def test_a_half_copied_table_on_s3_cannot_be_read(s3, bucket, tmp_path, monkeypatch):
    images, out = write_blob_images(tmp_path, 6), f"{bucket}/found.parquet"
    detector = blob_detector(watch=tmp_path)
    detector.detect_to(images[3:], out)
    transfer = stores.transfer

    def failing(source, target):
        if target.startswith(f"{out}/part-000000004"):
            raise OSError("connection lost")
        transfer(source, target)

    with monkeypatch.context() as patch, pytest.raises(PhmError, match="connection lost"):
        patch.setattr(stores, "transfer", failing)
        detector.detect_to(images, out, overwrite=True)
    with pytest.raises(ValueError, match="unfinished"):
        pd.read_parquet(out)
    (tmp_path / "calls").unlink()
    detector.detect_to(images, out)
    assert not (tmp_path / "calls").exists()
    assert len(pd.read_parquet(out)) == 6


def test_credentials_reach_no_log_and_no_result(scheduler, cluster_folder, tmp_path, capsys):
    write_blob_images(tmp_path / "site", 3)
    blob_detector().save(tmp_path / "model")

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    handler = functools.partial(Quiet, directory=tmp_path / "site")
    with http.server.ThreadingHTTPServer((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        site = f"http://user:hunter2@{LOOPBACK}:{server.server_port}"
        urls = [f"{site}/{name}.png?token=hunter2" for name in ("0001", "absent")]
        options = ["--scheduler", scheduler, "--overlays", tmp_path / "out/seen", "--overwrite"]
        statuses = [
            phm("detect", tmp_path / "model", *urls, "-o", tmp_path / "out" / name, *options)
            for name in ("found.parquet", "found.csv")
        ]
        server.shutdown()
    assert statuses == [3, 3]
    assert "0001.png" in pd.read_parquet(tmp_path / "out/found.parquet").image[0]
    said = "".join(capsys.readouterr()) + (cluster_folder / "cluster.log").read_text()
    assert "absent.png" in said
    assert "hunter2" not in said + repr(contents(tmp_path / "out"))


def test_a_local_cluster_listens_on_loopback_only(job, tmp_path):
    def listening():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = (socket for member in family for socket in member.net_connections())
        return {socket.laddr for socket in sockets if socket.status == psutil.CONN_LISTEN}

    before = listening()
    with cluster(workers=1):
        assert phm(*job) == 0
        assert {address.ip for address in listening() - before} == {LOOPBACK}
    assert active_client() is None
    assert_undisturbed(tmp_path)


@pytest.mark.parametrize("working", [False, True])
def test_ctrl_c_with_workers_is_one_line(job, tmp_path, working):
    (tmp_path / "hang").touch()
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with started(*PHM, *job, "--workers", 1, **options) as client:
        wait_until(lambda: len(client.children()) >= 2)  # the resource tracker, and a worker
        wait_until(lambda: not working or not (tmp_path / "hang").exists())
        os.killpg(client.pid, signal.SIGINT)  # as a terminal does
        (line,) = client.communicate()[1].splitlines()
    assert (line.split()[0], client.returncode) == ("Interrupted.", 130)


def test_a_script_without_a_main_guard_is_told_so_once(tmp_path):
    script = "import phm_dask, sys\ntry:\n  with phm_dask.cluster(workers=1): pass\n"
    (tmp_path / "job.py").write_text(script + "except phm_dask.PhmError as e: sys.exit(str(e))")
    with started(sys.executable, tmp_path / "job.py", stderr=subprocess.PIPE, text=True) as process:
        (line,) = process.communicate(timeout=120)[1].splitlines()
    assert '__name__ == "__main__"' in line


def test_tls_comes_from_dask_settings(job, tmp_path):
    pytest.importorskip("cryptography")
    security = Security.temporary()
    for name, text in (("cert", security.tls_client_cert), ("key", security.tls_client_key)):
        (tmp_path / name).write_text(text)
    local = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "processes": False}
    local["worker_dashboard_address"] = f"{LOOPBACK}:0"
    tls = {
        "distributed.comm.tls.ca-file": str(tmp_path / "cert"),
        "distributed.comm.tls.client.cert": str(tmp_path / "cert"),
        "distributed.comm.tls.client.key": str(tmp_path / "key"),
    }
    with LocalCluster(n_workers=1, protocol="tls", security=security, **local) as secured:
        assert phm(*job, "--scheduler", secured.scheduler_address) == 1
        assert active_client() is None
        with dask.config.set(tls):
            assert phm(*job, "--scheduler", secured.scheduler_address) == 0
    assert_undisturbed(tmp_path)


def test_the_launcher_for_a_running_scheduler(job, scheduler, tmp_path):
    (tmp_path / "dask.yaml").write_text(f"scheduler-address: {scheduler}")
    launcher = [*PYTHON, ROOT / "jobs/on_scheduler.py"]
    with started(*launcher, tmp_path / "dask.yaml", *job) as process:
        assert process.wait(120) == 0
    assert str(process.pid) not in (tmp_path / "calls").read_text().split()
    assert_undisturbed(tmp_path)


def test_the_slurm_launcher_with_a_stand_in_for_slurm(job, tmp_path, monkeypatch):
    pytest.importorskip("dask_jobqueue")
    scripts = {"sbatch": f'bash -c "$(cat "$1")" >{tmp_path}/log 2>&1 & echo $!', "scancel": ""}
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    settings = yaml.safe_load((ROOT / "conf/cluster/slurm.yaml").read_text())
    slurm = settings["jobqueue"]["slurm"]
    slurm.update({"cores": 1, "processes": 1, "memory": "2 GiB"})
    slurm["scheduler-options"]["host"] = LOOPBACK
    slurm["worker-extra-args"] += ["--host", LOOPBACK]
    (tmp_path / "dask.yaml").write_text(yaml.safe_dump(settings))
    launcher = [*PYTHON, ROOT / "jobs/slurm.py"]
    with started(*launcher, tmp_path / "dask.yaml", *job, cwd=tmp_path) as process:
        assert process.wait(120) == 0
    assert f"Registered to: tls://{LOOPBACK}" in " ".join((tmp_path / "log").read_text().split())
    assert_undisturbed(tmp_path)


def test_other_graphs_run_while_a_task_is_in_the_background(tmp_path):
    def after_the_other(items, path):
        wait_until(path.exists)
        return sum(items)

    for name, place in (("threads", cluster()), ("worker", cluster(workers=1))):
        with place:
            wait = in_background(after_the_other, *persist(bag_of([1, 2, 3])), tmp_path / name)
            compute(dask.delayed((tmp_path / name).touch)())
            assert wait() == 6


def test_a_chosen_scheduler_gets_no_thread_in_the_background():
    with dask.config.set(scheduler="synchronous"):
        wait = in_background(lambda _: threading.get_ident(), *persist(bag_of([1])))
        assert wait() == threading.get_ident()
