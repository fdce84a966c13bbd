"""`count` on drawn videos, from files and from a server on loopback."""

import contextlib
import csv
import http.client
import http.server
import io
import itertools
import json
import os
import signal
import socketserver
import struct
import threading
import time
from pathlib import Path

import av
import numpy as np
import pytest
from support import COLOURS, write_photos, write_video
from tracking_support import SIZE, frames, passing, sprite

from knowe_jax import Classifier, Event, InputError
from knowe_jax.classifier.answers.objects.finder import Finder
from knowe_jax.data.photos.videos import footage

ORANGE, OAT = sprite(COLOURS["juice/orange"]), sprite(COLOURS["milk/oat"], seed=1)
THINGS = [(ORANGE, passing(20)), (OAT, passing(80, 0.5, -80)), (ORANGE, passing(20, 2))]
LINE, ZONE = "96,0,96,128", "60,0,140,0,140,64,60,64"


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("count")
    write_video(folder / "belt.mp4", [*frames(THINGS, 5.2)], rate=10)
    photos = write_photos(folder / "photos", ["juice/orange", "milk/oat"])
    Classifier.new(photos, encoder=tiny_encoder).save(folder / "m")
    return folder


@pytest.fixture
def count(knowe, folder):
    def run(*options, source=folder / "belt.mp4"):
        return knowe("count", source, "--model", folder / "m", *options)

    return run


def test_totals_tracks_and_events_agree_with_the_scene(folder, count, monkeypatch):
    named, together = [], Finder.named_together
    monkeypatch.setattr(Finder, "named_together", lambda *x: named.append(x) or together(*x))
    model = Classifier.load(folder / "m")
    result = model.count(folder / "belt.mp4", lines=[[(96, 0), (96, 128)]], zones=[ZONE])
    assert len(named) == 3
    tracks = sorted(result.tracks, key=lambda x: x.first_seconds)
    assert [x.label for x in tracks] == ["orange", "oat", "orange"]
    assert [x.direction for own in tracks for x in own.crossings] == ["right", "left", "right"]
    assert [x.crossings[0].seconds for x in tracks] == pytest.approx([1.4, 1.88, 3.4], abs=0.1)
    assert [y.seconds for x in tracks for y in x.zones] == pytest.approx([1, 1], abs=0.15)
    assert result.totals.counts.total() == 3 and result.totals.zones[1].total() == 2

    lines = count("--line", LINE, "--zone", ZONE, "--format=jsonl").out.splitlines()
    rows = sorted(map(json.loads, lines), key=lambda x: x["track"])
    assert [(x["track"], x["label"]) for x in rows] == [(x.track, x.label) for x in result.tracks]
    rows = csv.DictReader(count("--line", LINE, "--format=csv").out.splitlines())
    assert sorted(x["crossings"] for x in rows) == ["line 1: left", *["line 1: right"] * 2]
    header, *_, last = count("--line", LINE).out.splitlines()
    assert "line 1 left" in header and last.split() == ["(all)", "3", "1", "2"]


def test_the_drawing_has_every_frame_and_the_boxes(count, folder):
    assert count("--line", LINE, "--draw=out.mp4").status == 0
    with av.open("out.mp4") as file:
        stream = file.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == ("h264", "yuv420p", 10)
        drawn = [np.asarray(x.to_image(), int) for x in file.decode(stream)]
    plain = [np.asarray(x, int) for x in frames(THINGS, 5.2)]
    assert [x.shape for x in drawn] == [(*SIZE[::-1], 3)] * 52
    for number in (10, 13, 25):  # The oat's box, on frames that the detector did not see too.
        left, _ = map(round, THINGS[1][1](number / 10))
        change = np.abs(drawn[number] - plain[number]).max(2)
        assert change[104:112, left + 4 : left + 24].max(0).min() > 25
        assert change[118:, :60].mean() < 10


def test_bad_input_is_refused_and_nothing_is_lost(count, folder):
    before = (folder / "belt.mp4").read_bytes()
    count("--draw", folder / "belt.mp4").refused("would replace the video")
    count("--draw=drawn").refused(".mp4")
    count("--line=0,540,1920,540").refused("192 wide and 128 high")
    count(source="gone.mp4").refused("gone.mp4", "No such file")
    count(source=folder / "photos").refused("photos", "one video")
    count(source=folder / "photos/milk/oat/0.png").refused("one video", "`knowe find")
    assert (folder / "belt.mp4").read_bytes() == before


@pytest.mark.parametrize("command", ["count", "find", "predict"])
def test_ctrl_c_prints_what_is_known_so_far(knowe, folder, monkeypatch, command):
    image, sent = footage.TimedFrame.image, []

    def interrupting(frame, *size):
        if frame.seconds >= (27 if command == "predict" else 3.5) and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))
        return image(frame, *size)

    monkeypatch.setattr(footage.TimedFrame, "image", interrupting)
    monkeypatch.setattr("knowe_jax.encoders.embed._images_per_device", lambda _: 4)
    write_video(path := folder / "long.mp4", [*frames(THINGS, 30, rate=5)], rate=5)
    more = ["--draw=out.mp4"] if command == "count" else ["--every=0.2"]
    outcome = knowe(command, path, "--model", folder / "m", *more)
    assert outcome.status == 130 and "29 s" not in outcome.out
    if command == "count":
        assert "Only the first" in outcome.out and "juice/orange" in outcome.out
        assert 15 < av.open("out.mp4").streams.video[0].frames < 30
    else:
        assert "long.mp4 at 0 s" in outcome.out


@contextlib.contextmanager
def serving(answer):
    """Yield an address that needs a password. `answer` gets each request that has it."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.headers.get("Authorization") == "Basic YWRtaW46aHVudGVyMg==":
                self.send_response(200)
                with contextlib.suppress(ConnectionError):
                    return answer(self)
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://admin:hunter2@127.0.0.1:{server.server_port}/live?key=hunter2"
        server.shutdown()


def streaming(things):
    """Each connection gets one of them to pass, in real time, and then breaks."""
    waiting = iter(things)

    def answer(request):
        request.end_headers()
        if thing := next(waiting, None):
            with av.open(
                request.wfile, "w", format="mpegts", options={"flush_packets": "1"}
            ) as out:
                own = {"tune": "zerolatency", "g": "5"}
                stream = out.add_stream("libx264", 10, own, width=SIZE[0], height=SIZE[1])
                for image in frames([thing], 3.2):
                    out.mux(stream.encode(av.VideoFrame.from_image(image)))
                    time.sleep(0.1)

    return answer


def test_a_stream_reconnects_tells_events_at_once_and_hides_its_password(
    count, monkeypatch, folder
):
    monkeypatch.setattr(footage, "_PAUSE", 0.05)
    lines, own = [], print

    def printing(text, **options):
        lines.append(text)
        if sum("crosses" in x for x in lines) == 2 and "crosses" in text:
            os.kill(os.getpid(), signal.SIGINT)
        own(text, **options)

    (giving_up := threading.Timer(60, os.kill, [os.getpid(), signal.SIGINT])).start()
    monkeypatch.setattr("knowe_jax.cli.counting.print", printing, raising=False)
    Classifier.load(folder / "m").count(folder / "belt.mp4")  # Compiling would outlast the stream.
    with serving(streaming([THINGS[0], (OAT, passing(80, 0, -80))])) as address:
        outcome = count("--line", LINE, "--draw=out.mp4", source=address)
    giving_up.cancel()
    assert sum("crosses" in x for x in lines[:-1]) == 2
    assert outcome.status == 0 and "is back" in outcome.err
    assert "line 1, right" in outcome.out and outcome.out.split()[-4:] == ["(all)", "2", "1", "1"]
    assert b"hunter2" not in (outcome.out + outcome.err).encode() + Path("out.mp4").read_bytes()


def test_a_slow_detector_gets_the_newest_frame():
    with serving(streaming(THINGS[:1])) as address, footage.footage_of(address, bool) as own:
        fresh, stale = [], []
        for frame in own.frames:
            (stale if frame.is_stale else fresh).append(frame.seconds)
            if frame.seconds > 2.5:
                break
            time.sleep(0 if frame.is_stale else 0.5)
    assert own.is_live and len(stale) > 2 * len(fresh) > 0


def test_a_recording_at_an_address_is_read_whole_and_once(count, knowe, folder):
    write_video(path := folder / "belt.mkv", [*frames(THINGS, 5.2)], rate=10)

    def answer(request):
        request.send_header("Content-Length", str(path.stat().st_size))
        request.end_headers()
        request.wfile.write(path.read_bytes())

    with serving(answer) as address:
        outcomes = Classifier.load(folder / "m").count_each(address)
        assert sum(isinstance(x, Event) for x in outcomes) == 3 and not outcomes.is_live
        refusals = [count(source=address.replace("admin", "guest"))]
        refusals[0].refused("127.0.0.1", "401", "password")
    refusals += [count(source=x) for x in (address, address.replace("http", "ftp"), address[7:])]
    refusals.append(knowe("find", address, "--model", folder / "m"))
    assert all(x.status == 2 and "hunter2" not in x.err for x in refusals)


def test_a_second_address_is_not_repeated(count, capsys):
    with pytest.raises(SystemExit):
        count("rtsp://admin:hunter2@127.0.0.1/live")
    assert capsys.readouterr().err.endswith("arguments: rtsp://127.0.0.1/…\n")


class Camera(socketserver.StreamRequestHandler):
    """RTSP (RFC 2326), with a transport stream in RTP (RFC 2250) on the same connection."""

    def handle(self):
        while line := self.rfile.readline():
            method, headers = line.split()[0], http.client.parse_headers(self.rfile)
            body = "v=0\r\ns=belt\r\nm=video 0 RTP/AVP 33\r\n" * (method == b"DESCRIBE")
            own = {"CSeq": headers["CSeq"], "Session": 1, "Content-Length": len(body)}
            own |= (
                {"Transport": "RTP/AVP/TCP;unicast;interleaved=0-1"} if method == b"SETUP" else {}
            )
            fields = "".join(f"{name}: {value}\r\n" for name, value in own.items())
            self.wfile.write(f"RTSP/1.0 200 OK\r\n{fields}\r\n{body}".encode())
            if method == b"PLAY":
                return self.play(self.server.content)

    def play(self, content):
        for number, start in enumerate(range(0, len(content), 1316)):
            packet = struct.pack(">BBHII", 0x80, 33, number, 0, 1) + content[start : start + 1316]
            self.wfile.write(struct.pack(">cBH", b"$", 0, len(packet)) + packet)


def test_rtsp_is_live(folder):
    with socketserver.TCPServer(("127.0.0.1", 0), Camera) as server:
        server.content = write_video(folder / "a.ts", [*frames(THINGS, 5.2)], 10).read_bytes()
        threading.Thread(target=server.handle_request, daemon=True).start()
        address = f"rtsp://admin:hunter2@127.0.0.1:{server.server_address[1]}/belt"
        with footage.footage_of(address, bool) as own:
            times = [x.seconds for x in itertools.takewhile(lambda x: not x.is_last, own.frames)]
    assert own.is_live and own.size == SIZE and "hunter2" not in own.name
    assert len(times) > 45 and np.diff(times[:45]) == pytest.approx(0.1)


def test_an_open_file_is_counted_and_a_photo_is_not(folder):
    model = Classifier.load(folder / "m")
    assert len(model.count(io.BytesIO((folder / "belt.mp4").read_bytes())).tracks) == 3
    with pytest.raises(InputError, match="no video"):
        model.count(io.BytesIO(b"words"))
