"""Hub models, against a stand-in for the hub on this machine."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub as hub
import pytest

from diagram_probe.errors import UsageError
from diagram_probe.models.checkpoint import find_checkpoint

COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Serves the folders in `server.root`, and notes each request."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, name, *rest = self.path.partition("?")[0].removeprefix("/api/models").strip("/").split("/")
        folder = self.server.root / name
        if rest[:1] == ["resolve"]:
            body = (folder / rest[2]).read_bytes()
        elif rest[:1] == ["tree"]:
            files = [{"type": "file", "path": f.name, "size": f.stat().st_size, "oid": "0"} for f in folder.iterdir()]
            body = json.dumps(files).encode()
        else:
            body = json.dumps({"id": f"someone/{name}", "sha": COMMIT}).encode()
        self.send_response(200)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tiny, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.root, server.requests, address = tmp_path / "served", [], f"http://127.0.0.1:{server.server_port}"
        shutil.copytree(tiny("llava"), server.root / "model")
        (server.root / "model" / "notes.txt").write_text("not the model")
        (server.root / "lora").mkdir()
        (server.root / "lora" / "adapter_config.json").write_text('{"base_model_name_or_path": "someone/model"}')
        for name in ["adapter_model.safetensors", "non_lora_trainables.bin", "optimizer.pt"]:
            (server.root / "lora" / name).write_text(name)
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(hub.constants, name, value)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def names(folder):
    return {file.name for file in folder.iterdir()}


def cache_file_by_file(server, name, without=()):
    """As `from_pretrained` does, which leaves no list of the repository's files."""
    for file in names(server.root / name) - {"notes.txt", *without}:
        hub.hf_hub_download(f"someone/{name}", file)
    server.requests.clear()


def test_only_the_models_files_are_fetched_and_only_once(server):
    checkpoint, wanted = find_checkpoint("someone/model"), names(server.root / "model") - {"notes.txt"}
    assert names(checkpoint.download(weights=False)) == wanted - {"model.safetensors"}
    assert names(checkpoint.download()) == wanted
    server.requests.clear()
    assert find_checkpoint("someone/model").download() == checkpoint.folder
    assert not server.requests


def test_a_model_that_transformers_cached_needs_no_hub(server):
    cache_file_by_file(server, "model")
    find_checkpoint("someone/model").download()
    assert not server.requests


@pytest.mark.parametrize("lost", ["model.safetensors", "generation_config.json", "chat_template.jinja"])
def test_an_interrupted_download_is_completed(server, lost):
    cache_file_by_file(server, "model", without=[lost])
    assert lost in names(find_checkpoint("someone/model").download())


def test_an_adapter_is_never_used_without_the_trained_files_that_peft_does_not_fetch(server, monkeypatch):
    cache_file_by_file(server, "model")
    cache_file_by_file(server, "lora", without=["non_lora_trainables.bin", "optimizer.pt"])
    with monkeypatch.context() as offline:
        offline.setattr(hub.constants, "HF_HUB_OFFLINE", True)
        with pytest.raises(UsageError, match=r"only part of someone/lora.*download_only=true"):
            find_checkpoint("someone/lora").download()
    assert names(find_checkpoint("someone/lora").download()) == names(server.root / "lora") - {"optimizer.pt"}
