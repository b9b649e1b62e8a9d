"""What S3 and FTP do differently from a disk."""

import os

import pandas as pd
import pytest

from phm_dask import PhmError, load_model
from phm_dask.files import paths
from phm_dask.files.formats import list_images
from tests.tiny import blob_detector, write_blob_images


@pytest.fixture
def put(bucket):
    """Write an object as another program would, behind the back of fsspec."""
    client = pytest.importorskip("boto3").client("s3")
    return lambda key, data=b"": client.put_object(Bucket=bucket[5:], Key=key, Body=data)


def test_listings_do_not_go_stale(bucket, put):
    put("in/a.png")
    paths.filesystem(bucket)[0].ls(f"{bucket}/in")
    put("in/b.png")
    assert paths.exists(f"{bucket}/in/b.png")
    put("in/c.png")
    assert len(list_images(f"{bucket}/in/*.png")) == len(list_images(bucket)) == 3


def test_keys_with_double_slashes_and_colons(bucket, put):
    keys = ["in//a.png", "in/b::c.png", "in/d//e.png"]
    for key in keys:
        put(key, key.encode())
    listed = list_images(f"{bucket}/in")
    assert [paths.read_bytes(image).decode() for image in listed] == keys
    assert [paths.join(paths.parent(image), paths.name(image)) for image in listed] == listed
    assert paths.resolve(bucket, "in/d//e.png") == listed[2]


def test_an_empty_folder_marker_is_nothing(bucket, put, tmp_path):
    for marker in ("model/", "a.parquet/"):
        put(marker)
    blob_detector().save(f"{bucket}/model")
    load_model(f"{bucket}/model").detect_to(write_blob_images(tmp_path, 3), f"{bucket}/a.parquet")
    assert len(pd.read_parquet(f"{bucket}/a.parquet")) == 3


@pytest.mark.filterwarnings("ignore:The asyn(core|chat) module")  # which the server uses
def test_parquet_and_models_on_ftp(ftp, tmp_path):
    images = write_blob_images(tmp_path / "images", 5)
    blob_detector().save(f"{ftp}/new/model")
    for count, rows in ((5, 4), (3, 3)):
        detector = load_model(f"{ftp}/new/model")
        detector.detect_to(images[:count], f"{ftp}/new/a.parquet", overwrite=True)
        assert len(pd.read_parquet(tmp_path / "served/new/a.parquet")) == rows
    assert sorted(os.listdir(tmp_path / "served/new")) == ["a.parquet", "model"]


def test_images_that_differ_only_in_credentials_are_not_merged(tmp_path):
    urls = [f"http://127.0.0.1:9/a.png?token={n}" for n in (1, 2)]
    with pytest.raises(PhmError, match="differ only in credentials"):
        blob_detector().detect_to(urls, tmp_path / "a.csv")
