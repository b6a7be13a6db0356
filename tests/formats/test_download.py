import hashlib
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import faceskull as fs
from faceskull.formats import download
from faceskull.formats.download import fetch_files

FILES = {f"{letter}.obj": letter.encode() * 50_000 for letter in "abc"}
CHECKSUMS = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path.lstrip("/"), self.server
        server.asked.append(name)
        if name not in server.files:
            return self.send_error(404)
        content = server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:20_000])
        time.sleep(server.pause)
        if name in server.cut:
            server.cut.remove(name)
        else:
            self.wfile.write(content[20_000:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked, server.cut, server.pause = dict(FILES), [], [], 0
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda server: server.cut.extend(["b.obj"] * 2), "the transfer was cut"),
        (lambda server: server.files.update({"b.obj": b"<html>"}), "its checksum is wrong"),
        (lambda server: server.files.pop("b.obj"), "the server answered 404"),
    ],
)
def test_a_failed_download_keeps_only_whole_files_and_resumes(server, tmp_path, spoil, cause):
    spoil(server)
    with pytest.raises(fs.InputError, match=rf"b\.obj to .*: {cause}"):
        fetch_files(server.url, CHECKSUMS, tmp_path / "model")
    assert contents(tmp_path / "model") == {"a.obj": FILES["a.obj"]}
    server.files, server.asked = FILES, []
    for _ in range(2):
        assert contents(fetch_files(server.url, CHECKSUMS, tmp_path / "model")) == FILES
    assert server.asked == ["b.obj", "c.obj"]


def test_one_cut_is_tried_again_and_later_damage_is_repaired(server, tmp_path):
    server.cut.append("a.obj")
    folder = fetch_files(server.url, CHECKSUMS, tmp_path / "model")
    (folder / "c.obj").write_bytes(b"d" * 50_000)
    assert contents(fetch_files(server.url, CHECKSUMS, folder, verify=True)) == FILES
    assert server.asked == ["a.obj", "a.obj", "b.obj", "c.obj", "c.obj"]


def test_two_processes_at_once_fetch_each_file_once(server, tmp_path):
    server.pause = 0.3
    code = (
        "import pathlib; from faceskull.formats.download import fetch_files; print(); input();"
        f"fetch_files({server.url!r}, {CHECKSUMS}, pathlib.Path({str(tmp_path / 'model')!r}))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    command = [sys.executable, "-u", "-c", code]
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as other:
        assert one.stdout.readline() and other.stdout.readline()
        for process in (one, other):
            process.stdin.write(b"\n")
    assert (one.returncode, other.returncode) == (0, 0)
    assert contents(tmp_path / "model") == FILES
    assert server.asked == list(FILES)


def test_offline_names_the_other_choices_and_does_not_fall_back(server, tmp_path, monkeypatch):
    server.shutdown()
    server.server_close()
    monkeypatch.setattr(download, "ICT_URL", server.url)
    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path))
    with pytest.raises(fs.InputError, match=r"no connection.*-model builtin.*--face-model PATH"):
        fs.load_face_model()


def test_the_default_is_the_real_ict_fetched_once(server, ict, ict_folder, tmp_path, monkeypatch):
    server.files = {path.name: path.read_bytes() for path in ict_folder.glob("FaceXModel/*.obj")}
    monkeypatch.setattr(download, "ICT_URL", server.url)
    monkeypatch.setenv("FACESKULL_CACHE", str(tmp_path))
    for model in (fs.load_face_model(), fs.load_face_model("ict")):
        assert (model.source, model.checksum) == ("ict", ict.checksum)
    assert sorted(server.asked) == sorted(server.files)
