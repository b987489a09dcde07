import shutil
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beltwatch.common.errors import UserError
from beltwatch.data.known_clips import find_clips
from beltwatch.data.scan import scan
from beltwatch.inference.images import read_image
from beltwatch.vision.video import Frame, VideoFile, VideoWriter
from support.numbered import number_in, numbered, write_numbered

H264 = ["-c:v", "libx264", "-preset", "veryfast", "-g", "10"]  # with B-frames
H265 = ["-c:v", "libx265", "-x265-params", "log-level=none:keyint=10:pools=none"]
SOUND = ["-f", "lavfi", "-i", "sine=duration=9"]
ALL = list(range(40))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_numbered(tmp_path_factory.mktemp("video") / "clip.mp4", 40, 10)


def convert(clip, out, *options, before=()):
    command = ["ffmpeg", "-v", "error", "-y", *before, "-i", clip, *options, out]
    subprocess.run(command, check=True)
    return out


def spoil(path, index):
    """Overwrites the start of one packet. Returns the number of its frame, at 10 a second."""
    with av.open(path) as container:
        packet = list(container.demux(video=0))[index]
        content, number = bytes(packet), round(packet.pts * packet.time_base * 10)
    path.write_bytes(path.read_bytes().replace(content, b"\xff" * 8 + content[8:]))
    return number


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b-frames.mp4", H264),
        ("b-frames.avi", H264),
        ("b-frames.flv", H264),
        ("late.mp4", ["-c", "copy", "-output_ts_offset", "500"]),
        ("late.mkv", [*H264, "-output_ts_offset", "500"]),
        ("late.flv", ["-c", "copy", "-output_ts_offset", "500"]),
        ("late.ts", [*H264, "-output_ts_offset", "500"]),
        ("sound.mp4", [*SOUND, "-c:v", "copy"]),
        ("sound.mkv", [*SOUND, "-c:v", "copy", "-c:a", "aac"]),
        ("sound.avi", [*SOUND, "-c:v", "mjpeg", "-c:a", "pcm_s16le"]),
        ("fragments.mp4", ["-c", "copy", "-movflags", "frag_keyframe+empty_moov"]),
        ("raw.h264", H264),
        ("raw.h265", [*H265, "-f", "hevc"]),
        ("h265.mp4", H265),
        ("recorder.mpg", ["-c:v", "mpeg2video", "-q:v", "2"]),
        ("old.avi", ["-c:v", "mpeg4", "-bf", "2", "-q:v", "2"]),
        ("gbk-title.avi", ["-c:v", "mjpeg", "-metadata", "title=皮带".encode("gbk")]),
        ("old.wmv", ["-q:v", "2"]),
        ("wide-pixels.mp4", [*H264, "-vf", "setsar=2"]),
    ],
)
def test_what_recorders_and_ffmpeg_write_is_read_whole(clip, tmp_path, name, options):
    video = VideoFile(convert(clip, tmp_path / name, *options))
    frames = list(video)
    assert [number_in(frame.picture) for frame in frames] == ALL
    assert [frame.number for frame in frames] == ALL
    assert [frame.seconds for frame in frames] == pytest.approx([n / 10 for n in ALL], abs=0.02)
    assert (video.rate, video.size, video.note) == (pytest.approx(10), (160, 48), "")
    assert not any(frame.is_damaged or frame.delay for frame in frames)
    assert 30 <= video.estimated_frames <= 100


@pytest.mark.parametrize(
    ("name", "count", "damaged"),
    [("badlate.mp4", 39, 1), ("trimmed.mp4", 40, 0), ("nvr.dav", 40, 0), ("ps.mpg", 40, 0)],
)
def test_recorded_oddities(name, count, damaged):
    path = Path(__file__).with_name("videos") / name
    video = VideoFile(path)
    frames = list(video)
    assert (len(frames), video.damaged, frames[-1].number) == (count, damaged, 39)
    assert frames[-1].seconds == pytest.approx(3.9)
    assert len(scan(path).frames) == count


def test_a_trimmed_copy_starts_where_its_edit_list_says(clip, tmp_path):
    video = VideoFile(convert(clip, tmp_path / "a.mp4", "-c", "copy", before=["-ss", "1.5"]))
    assert [(f.number, number_in(f.picture)) for f in video] == list(enumerate(range(15, 40)))
    assert not video.note


@pytest.mark.parametrize("options", [["-c", "copy"], H264, H265])
@pytest.mark.parametrize("index", [0, 13, 39])
def test_frames_keep_their_numbers_past_a_damaged_packet(clip, tmp_path, options, index):
    path = convert(clip, tmp_path / "a.mp4", *options)
    lost = spoil(path, index)
    video = VideoFile(path)
    frames = list(video)
    sound = [frame for frame in frames if not frame.is_damaged]
    assert lost not in [frame.number for frame in frames] and "damaged" in video.note
    assert len(sound) >= 19
    assert all(number_in(frame.picture) == frame.number for frame in sound)
    assert all(frame.seconds == pytest.approx(frame.number / 10) for frame in frames)


def test_add_names_frames_as_cvat_does_and_notes_the_damage(clip, tmp_path):
    path = shutil.copy(clip, tmp_path / "day.mp4")
    spoil(path, 13)
    assert [frame.number for frame in VideoFile(path) if frame.is_damaged] == list(range(14, 20))
    source = scan(path)
    assert [f.name for f in source.frames] == [f"day/frame_{n:06}.jpg" for n in ALL if n != 13]
    assert "day.mp4: 1 frame is damaged" in source.notes[0]


def test_a_recorders_file_beside_its_converted_copy_is_read_once(clip, tmp_path):
    convert(shutil.copy(clip, tmp_path / "day.mp4"), tmp_path / "day.h264", "-c", "copy")
    source = scan(tmp_path)
    assert [number_in(read_image(frame.path)) for frame in source.frames] == ALL
    assert "not read, such as day.h264" in source.notes[0]
    (tmp_path / "day.json").write_text('{"objects": []}')
    assert [clip.video.name for clip in find_clips(tmp_path)] == ["day.mp4"]


def test_a_recording_that_starts_between_key_frames_starts_at_the_next(clip, tmp_path):
    options = ["-ss", "0.5", "-c", "copy", "-copyinkf"]
    video = VideoFile(convert(clip, tmp_path / "a.ts", *options))
    assert [(f.number, number_in(f.picture)) for f in video] == list(enumerate(range(20, 40)))
    assert not video.note


def test_joined_recordings_of_two_sizes_run_on(clip, tmp_path):
    small = convert(clip, tmp_path / "a.ts", *H264)
    large = convert(clip, tmp_path / "b.ts", *H264, "-vf", "scale=320:96")
    (tmp_path / "both.ts").write_bytes(small.read_bytes() + large.read_bytes())
    video = VideoFile(tmp_path / "both.ts")
    frames = list(video)
    assert [frame.size for frame in frames] == [(160, 48)] * 40 + [(320, 96)] * 40
    assert [number_in(frame.picture) for frame in frames] == ALL * 2
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(80) / 10)
    assert (frames[-1].number, video.note) == (79, "")


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_stands_as_ffmpeg_shows_it(clip, tmp_path, degrees):
    with av.open(clip) as source, av.open(tmp_path / "turned.mp4", "w") as out:
        stream = out.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(degrees)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                out.mux(packet)
    shown = list(VideoFile(convert(tmp_path / "turned.mp4", tmp_path / "shown.mp4")))[11]
    turned = list(VideoFile(tmp_path / "turned.mp4"))[11]
    assert turned.size == shown.size == ((160, 48) if degrees == 180 else (48, 160))
    assert np.abs(turned.picture.astype(int) - shown.picture).mean() < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_file_that_is_cut_short_says_so(clip, tmp_path, name):
    index_first = ["-movflags", "faststart"] if name == "a.mp4" else []
    noisy = ["-vf", "noise=alls=30:allf=t", *H264]
    path = convert(clip, tmp_path / name, *noisy, *index_first)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=r"cut short after \d+ frames. Copy it again"):
        list(VideoFile(path))


@pytest.mark.parametrize(
    "name", ["rtsp:12:30.mp4", "cam%03d.mp4", "皮带 #1?.mp4", "gbk-\udcc6\udca4.mp4"]
)
def test_any_name_is_a_file_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert len(list(VideoFile(write_numbered(Path(name), 3, 10)))) == 3


@pytest.mark.parametrize(
    "content",
    [
        "",
        "no video",
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_neither_rubbish_nor_a_playlist_is_a_video(clip, tmp_path, capfd, content):
    convert(clip, tmp_path / "other.ts", "-c", "copy")
    for name in ("a.mp4", "a.m3u8"):
        (tmp_path / name).write_text(content)
        with pytest.raises(UserError, match="not a video that can be read"):
            VideoFile(tmp_path / name)
    assert capfd.readouterr().err == ""


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0, 1), st.binary(min_size=1, max_size=40))
def test_any_damage_gives_frames_in_order_or_a_clear_error(clip, place, rubbish):
    content = bytearray(clip.read_bytes())
    at = int(place * len(content))
    content[at : at + len(rubbish)] = rubbish
    path = clip.with_name("spoiled.mp4")
    path.write_bytes(content)
    try:
        frames = list(VideoFile(path))
    except UserError as error:
        assert str(path) in str(error)
    else:
        assert (np.diff([(frame.number, frame.seconds) for frame in frames], axis=0) > 0).all()


@pytest.mark.parametrize("size", [(64, 48), (65, 47), (1280, 720)])
def test_written_video_keeps_size_colour_and_times(tmp_path, size):
    picture = np.full((size[1], size[0], 3), (30, 100, 200), np.uint8)
    with VideoWriter(tmp_path / "a.mp4", 25) as video:
        for seconds in (7, 7.04, 7.5, None):
            video.write(picture, seconds)
    frames = list(VideoFile(tmp_path / "a.mp4"))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.04, 0.5, 0.54])
    assert frames[-1].size == Frame(picture).size == size
    assert np.abs(frames[-1].picture.astype(int) - picture).max() <= 4


def test_written_video_is_like_a_cameras(clip):
    with av.open(clip) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
    assert [at for at, packet in enumerate(packets) if packet.is_keyframe] == [0, 20]
    assert all(packet.pts == packet.dts for packet in packets)


def test_a_video_is_written_whole_or_not_at_all(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_text("before")
    with pytest.raises(KeyError), VideoWriter(path, 10) as video:
        video.write(numbered(0))
        raise KeyError
    with pytest.raises(UserError, match="no frame"), VideoWriter(path, 10):
        pass
    assert [file.read_text() for file in tmp_path.iterdir()] == ["before"]
