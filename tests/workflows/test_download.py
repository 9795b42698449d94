import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

from crossemo import download_corpus
from crossemo.corpora.layouts import LAYOUTS


def test_download_sends_own_user_agent_and_prints_credit(tmp_path, monkeypatch, caplog):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("wav/03a01Fa.wav", b"")
    content, user_agents = buffer.getvalue(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            user_agents.append(self.headers["User-Agent"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(content)

    layout = LAYOUTS["emodb"]
    download = replace(layout.download, checksum=f"md5:{hashlib.md5(content).hexdigest()}")
    monkeypatch.setitem(LAYOUTS, "emodb", replace(layout, download=download))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/emodb.zip"
        directory = download_corpus("emodb", tmp_path / "emodb", url=url)
    assert (directory / "wav" / "03a01Fa.wav").is_file()
    assert [agent.partition("/")[0] for agent in user_agents] == ["crossemo"]
    for text in "CC0", "creativecommons.org/licenses/by/4.0", "Burkhardt":
        assert text in caplog.text
