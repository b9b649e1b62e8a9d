import ntpath
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from phm_dask.errors import PhmError
from phm_dask.files import output, paths, permissions
from phm_dask.files.formats import list_images, load_dataset, write_annotations
from phm_dask.files.images import read_grey, write_picture
from phm_dask.files.missing import missing_images, require_images


@pytest.fixture(params=["local", "memory"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "local" else f"memory://{tmp_path.name}"


def put(folder, *names):
    for name in names:
        with output.new_file(paths.join(folder, name)) as file:
            file.write(name.encode())
    return [paths.join(folder, name) for name in names]


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("https://me:p@ss@host/a.jpg", "https://host/a.jpg"),
        ("s3://KEY:se/cr+et@bucket/a.jpg", "s3://bucket/a.jpg"),
        ("zip://a.jpg::ftp://me:pw@host/b.zip", "zip://a.jpg::ftp://host/b.zip"),
        ("https://h/a?id=5&X-Amz-Signature=f0", "https://h/a?id=5&X-Amz-Signature=***"),
        ("read https://h/a?sig=x%3D: denied", "read https://h/a?sig=***: denied"),
        ("http://host:8080/a@2x.png", "http://host:8080/a@2x.png"),
        (
            "https://h/a.jpg?barcode=1&author=x&design=2",
            "https://h/a.jpg?barcode=1&author=x&design=2",
        ),
        ("https://h/a?apiKey=s&access_token=t", "https://h/a?apiKey=***&access_token=***"),
        ("abfss://box@me.dfs.core.windows.net/a", "abfss://box@me.dfs.core.windows.net/a"),
        ("abfss://me:pw@host/a", "abfss://host/a"),
        ("zip://a@2x.png::/b.zip", "zip://a@2x.png::/b.zip"),
        ("/home/me@work/a?key=1.jpg", "/home/me@work/a?key=1.jpg"),
    ],
)
def test_redaction(text, redacted):
    assert paths.redact(text) == redacted == paths.redact(redacted)


@pytest.mark.parametrize("name", ["key", "code", "imageKey"])
def test_what_may_be_a_secret_or_a_name_is_hidden_but_kept_apart(name):
    first, second = (paths.redact(f"https://h/a?{name}=hush{n}") for n in (1, 2))
    assert first != second and "hush" not in first and paths.redact(first) == first


def test_windows_paths(monkeypatch):
    windows = SimpleNamespace(path=ntpath, fspath=os.fspath, PathLike=os.PathLike, sep="\\")
    for module in (paths, permissions):
        monkeypatch.setattr(module, "os", windows)
    assert paths.absolute("file:///C:/My%20data/a.jpg") == r"C:\My data\a.jpg"
    assert permissions.is_within(r"C:\Out\images\a.jpg", "c:/out")
    assert not permissions.is_within(r"C:\output\a.jpg", r"C:\out")
    with pytest.raises(PhmError, match="no drive Q:"):
        permissions.require_writable(r"Q:\results\found.csv")


def test_keys_in_a_bucket_url_are_refused_unquoted():
    with pytest.raises(PhmError, match=r"^cannot reach s3://bucket/a\.csv: .*environment"):
        paths.filesystem("s3://KEY:se/cret@bucket/a.csv")


def test_joining_urls():
    assert paths.join("s3://bucket/a/b", "../c.jpg") == "s3://bucket/a/c.jpg"
    assert paths.join("s3://bucket/a", "../../../images") == "s3://bucket/images"
    assert paths.join("https://host/a?sig=x/y", "b.jpg") == "https://host/a/b.jpg?sig=x/y"
    assert paths.join(paths.parent("zip://a.csv::/b.zip"), "c.jpg") == "zip://c.jpg::/b.zip"
    assert paths.suffix("https://host/a.JPG?sig=x.y") == ".jpg"


def test_listing_files_folders_and_globs(folder):
    a, b, c = put(folder, "a.JPG", "sub/b[1].png", "sub/deep/c.tif")
    put(folder, "notes.txt", "._a.JPG", ".cache/d.jpg", "__MACOSX/a.jpg")
    assert list_images(folder) == [a, b, c]
    assert list_images([b, paths.join(folder, "*.JPG"), folder]) == [b, a, c]
    assert list_images(paths.join(folder, "**/*.tif")) == [c]
    assert list_images(paths.join(folder, "su*")) == [b, c]
    for nothing in ("*.bmp", "absent", "notes.txt"):
        with pytest.raises(PhmError, match=nothing[1:]):
            list_images(paths.join(folder, nothing))


def test_links_are_followed_but_not_in_circles(tmp_path):
    put(str(tmp_path), "store/a.jpg", "set/b.jpg")
    (tmp_path / "set/linked").symlink_to(tmp_path / "store")
    (tmp_path / "set/circle").symlink_to(tmp_path / "set")
    assert list_images(tmp_path / "set") == [
        f"{tmp_path}/set/b.jpg",
        f"{tmp_path}/set/linked/a.jpg",
    ]


def test_all_missing_images_are_named_at_once(folder, monkeypatch):
    present = put(folder, *(f"{n}.jpg" for n in range(30)))
    absent = [paths.join(folder, name) for name in ("x.jpg", "other/y.jpg")]
    asked, exists = [], paths.exists
    monkeypatch.setattr(paths, "exists", lambda path: asked.append(path) or exists(path))
    assert missing_images(present + absent) == absent
    assert not paths.is_url(folder) or sorted(asked) == sorted(absent)
    with pytest.raises(PhmError, match=r"2 images are missing: .*x\.jpg, .*y\.jpg"):
        require_images(present + absent)


def test_a_failed_write_leaves_the_old_output(folder):
    old = put(folder, "a.csv", "set/b.txt")
    with pytest.raises(KeyboardInterrupt), output.new_file(old[0]) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), output.new_folder(paths.parent(old[1])) as draft:
        put(draft, "c.txt")
        raise KeyboardInterrupt
    assert [paths.read_bytes(file) for file in paths.files_in(folder)] == [b"a.csv", b"set/b.txt"]
    assert paths.is_url(folder) or sorted(os.listdir(folder)) == ["a.csv", "set"]


def test_a_new_folder_replaces_the_old_one(folder):
    target = paths.join(folder, "set")
    with output.new_folder(target) as draft:
        put(draft, "old.txt")
    with pytest.raises(PhmError, match="--overwrite"):
        output.refuse_existing(target, overwrite=False)
    with output.new_folder(target) as draft:
        put(draft, "sub/new.txt")
    assert paths.files_in(folder) == [paths.join(target, "sub/new.txt")]


@pytest.fixture
def website(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_credentials_reach_the_server_but_no_message_or_result(tmp_path, website):
    pytest.importorskip("aiohttp")
    for name in ("a.png", "b.tif"):
        write_picture(tmp_path / name, np.full((4, 6), 9, np.uint8))
    rows = "image,label,cx,cy,width,height,angle\na.png,x,1,1,2,2,0\nb.tif,,,,,,\n"
    (tmp_path / "labels.csv").write_text(rows)
    dataset = load_dataset(f"http://me:hush@{website}/labels.csv?token=hush")
    assert dataset.images[0].image == f"http://me:hush@{website}/a.png?token=hush"
    assert [read_grey(item.image).shape for item in dataset] == [(4, 6), (4, 6)]
    for name, format in (("out.csv", None), ("out.json", "coco"), ("out.xml", "cvat")):
        write_annotations(tmp_path / name, dataset, format)
        assert "hush" not in (tmp_path / name).read_text()
    for read in (read_grey, load_dataset, lambda url: require_images([url])):
        with pytest.raises(PhmError, match=f"http://{website}/gone") as caught:
            read(f"http://me:hush@{website}/gone.csv?token=hush")
        assert "hush" not in str(caught.value) and caught.value.__cause__ is None


def test_readers_of_one_file_keep_their_own_positions(folder):
    (path,) = put(folder, "abcdef")
    with paths.open_binary(path) as first:
        assert first.read(2) == b"ab"
        with paths.open_binary(path) as second:
            assert second.read(4) == b"abcd"
        assert first.read() == b"cdef"
