"""The example's client for the chat API, against a server of our own."""

import json
import runpy
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from scripted_models import first_legal

from agents.arena import tournament
from agents.language import ModelError

pytest.importorskip("openai")
EXAMPLE = Path(__file__).parents[2] / "examples" / "language" / "language_model.py"


def reply(content, reason="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": reason}]}


@pytest.fixture
def chat(monkeypatch, tmp_path):
    """A server that gives the replies in `script`, and then legal moves."""
    script, requests, pauses = [], [], []

    class Mock(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append({"path": self.path, "key": self.headers["Authorization"], **body})
            move = first_legal(body["messages"][0]["content"].partition("You answered")[0])
            status, answer = script.pop(0) if script else reply(f"Answer: {move}")
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *arguments):
            pass

    def play(**options):
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        runpy.run_path(EXAMPLE)["main"]("tiny", url, "mini", 1, out=Path("run"), **options)
        return json.loads(Path("run/summary.json").read_text())["agents"][0]["model"]

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGUAGE_MODEL_KEY", "made-up")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr("time.sleep", pauses.append)
    monkeypatch.setattr(tournament, "_write_report", lambda *arguments: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(script=script, requests=requests, pauses=pauses, play=play)
        server.shutdown()


@pytest.mark.parametrize(
    ("options", "sent"),
    [({}, {}), ({"tokens": 9, "temperature": 0}, {"max_completion_tokens": 9, "temperature": 0})],
)
def test_only_the_settings_that_were_given_are_sent(chat, capsys, options, sent):
    assert chat.play(**options)["calls"] == len(chat.requests)
    always = {"path": "/v1/chat/completions", "key": "Bearer made-up", "model": "tiny"}
    assert all(one == always | sent | {"messages": one["messages"]} for one in chat.requests)
    assert "tiny" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "cut_off"),
    [(reply("Answer: KH", "length"), 1), (reply(None), 0), ((200, {"choices": []}), 0)],
)
def test_a_reply_that_is_cut_off_or_empty_is_asked_again(chat, answer, cut_off):
    chat.script.append(answer)
    usage = chat.play()
    assert (usage["retries"], usage["cut_off"], usage["fallbacks"]) == (1, cut_off, 0)


def test_a_bad_request_stops_at_once_with_the_servers_reason(chat):
    chat.script.append((400, {"error": {"message": "no such model"}}))
    with pytest.raises(ModelError, match="no such model"):
        chat.play(at_once=1)
    assert len(chat.requests) == 1


def test_the_server_says_how_long_to_wait(chat):
    chat.script.append((429, {}))
    assert chat.play()["retries"] == 0
    assert 7 in chat.pauses
