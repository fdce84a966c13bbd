"""Videos as cameras and programs leave them. A frame's brightness tells which one it is."""

import io

import av
import numpy as np
import pytest
from PIL import Image

from knowe_jax.data.photos.files import Files
from knowe_jax.data.photos.listing import photos_below
from knowe_jax.data.photos.videos.clips import frames_of
from knowe_jax.data.photos.videos.footage import footage_of

B_FRAMES = {"bf": "2", "g": "10", "b_strategy": "0", "sc_threshold": "1000000000"}
H264 = {"x264-params": "bframes=2:b-adapt=0:keyint=10:scenecut=0"}


def video(form, codec, options=(), first=0, title=""):
    """Three seconds of ten frames."""
    with av.open(content := io.BytesIO(), "w", format=form) as file:
        file.metadata["title"] = title
        stream = file.add_stream(codec, 10, dict(options), width=64, height=48, bit_rate=10**6)
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for number in range(first, first + 30):
            image = Image.new("RGB", (64, 48), (4 * number,) * 3)
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())
    return content.getvalue()


def shown(path, content):
    """Return the number of the frame at each time, the same for photos as for counting."""
    path.write_bytes(content)
    with footage_of(path, lambda: False) as footage:
        found = {x.seconds: round(np.mean(x.image()) / 4) for x in footage.frames}
    for frame in frames_of(path, 0.3):
        assert round(np.mean(frame.image(None)) / 4) == found[frame.seconds]
    return found


def in_order(numbers):
    return {x / 10: x for x in numbers}


@pytest.mark.parametrize(
    ("name", "form", "codec", "options"),
    [
        ("a.ts", "mpegts", "mpeg2video", B_FRAMES),
        ("a.m2ts", "mpegts", "libx264", H264),
        ("a.avi", "avi", "mpeg4", B_FRAMES),
        ("a.avi", "avi", "libx264", H264),
        ("a.flv", "flv", "libx264", H264),
        ("a.h264", "h264", "libx264", H264),
        ("REC0001", "mp4", "libx264", H264),
        ("a.dat", "mpeg", "mpeg2video", B_FRAMES),
    ],
)
def test_ffmpeg_says_what_is_a_video_and_each_frame_has_its_time(
    tmp_path, name, form, codec, options
):
    assert shown(tmp_path / name, video(form, codec, options)) == in_order(range(30))
    assert photos_below(tmp_path, Files(), takes_videos=True) == [tmp_path / name]


def test_sound_texts_and_playlists_are_no_videos(tmp_path):
    with av.open(tmp_path / "note.m4a", "w") as file:
        stream = file.add_stream("aac", 8000, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, 4096), "f"), "fltp", "mono")
        sound.sample_rate = 8000
        file.mux([*stream.encode(sound), *stream.encode()])
    (tmp_path / "a.mp4").write_bytes(video("mp4", "libx264"))
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile a.mp4\n")
    (tmp_path / "about.nfo").write_text("Some words.\n" * 99)
    assert photos_below(tmp_path, Files(), takes_videos=True) == [tmp_path / "a.mp4"]


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [("mpegts", "mpeg2video", {}), ("mpegts", "libx264", H264), ("mpeg", "mpeg2video", B_FRAMES)],
)
def test_joined_recordings_follow_each_other(tmp_path, form, codec, options):
    content = video(form, codec, options) + video(form, codec, options, first=30)
    assert shown(tmp_path / "a.mts", content) == in_order(range(60))


def test_a_damaged_frame_costs_only_itself(tmp_path, caplog):
    content = video("avi", "mjpeg")
    start = [i for i in range(len(content)) if content[i : i + 3] == b"\xff\xd8\xff"][14]
    size = int.from_bytes(content[start - 4 : start], "little")
    found = shown(tmp_path / "a.avi", content[:start] + bytes(size) + content[start + size :])
    assert found == in_order({*range(30)} - {14})
    assert "frame at 1.4 s is damaged" in caplog.text


def test_a_stream_that_starts_between_key_frames_keeps_its_clock(tmp_path):
    with (
        av.open(io.BytesIO(video("mpegts", "libx264", {"g": "10", "bf": "0"}))) as whole,
        av.open(content := io.BytesIO(), "w", format="mpegts") as cut,
    ):
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in [*whole.demux()][4:-1]:
            packet.stream = stream
            cut.mux(packet)
    assert shown(tmp_path / "a.ts", content.getvalue()) == {(x - 4) / 10: x for x in range(10, 30)}


def test_metadata_need_not_be_utf8(tmp_path):
    content = video("avi", "mpeg4", title="Cafe-noir").replace(b"Cafe-noir", b"Caf\xe9-noir")
    assert shown(tmp_path / "a.avi", content) == in_order(range(30))


def coded(matrix, rgb):
    """By ITU-T H.273, in the limited range."""
    if matrix == 8:
        weights = np.array([[1, 2, 1], [-1, 2, -1], [2, 0, -2]]) / 4
        return weights @ (16 + 219 * rgb) + [0, 128, 128]
    red, blue = {1: (0.2126, 0.0722), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}[matrix]
    luma = rgb @ [red, 1 - red - blue, blue]
    return 16 + 219 * luma, *128 + 112 * (rgb[[2, 0]] - luma) / [1 - blue, 1 - red]


@pytest.mark.parametrize("matrix", [1, 6, 8, 9])
def test_colours_follow_the_stated_matrix(tmp_path, matrix):
    planes = np.round(coded(matrix, (rgb := np.array([220, 60, 30])) / 255)).astype("u1")
    with av.open(tmp_path / "a.mp4", "w") as file:
        stream = file.add_stream("libx264", 10, width=64, height=48, pix_fmt="yuv444p")
        stream.codec_context.colorspace = matrix
        frame = av.VideoFrame.from_ndarray(np.tile(planes[:, None, None], (48, 64)), "yuv444p")
        file.mux([*stream.encode(frame), *stream.encode()])
    with footage_of(tmp_path / "a.mp4", lambda: False) as footage:
        frame = next(footage.frames)
        assert 85 < np.mean(frame.grey((32, 24))) < 110
        np.testing.assert_allclose(np.mean(frame.image(), (0, 1)), rgb, atol=3)
