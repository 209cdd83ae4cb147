import time
import unicodedata
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from osard.errors import UserError
from osard.names import checked_label, identifier
from osard.storage.clips import Audio
from osard.teaching.examples import Collection
from osard.teaching.label_files import read_marks
from support import RATE, write_clips, write_scene

MARKS = [(2.0, 2.75, "knock"), (5.0, 6.1, "door bell")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\t{}Annotation\n"


def marks_in(tmp_path, text):
    (tmp_path / "marks.txt").write_bytes(text.encode())
    marks = read_marks(tmp_path / "marks.txt", tmp_path / "a.wav")
    return [(mark.start, mark.end, mark.label) for mark in marks]


@pytest.mark.parametrize(
    "text",
    [
        "2.000000\t2.750000\tknock\n5.000000\t6.100000\tdoor bell\n",
        "\ufeff2,0\t2,75\tknock\r\n\\\t100,0\t4000,0\r\n5,0\t6,1\tdoor bell\r\n\r\n",
        "2 2.75   knock\r  5 6.1 door bell",
        'Hall, Monday\nonset,offset,event_label\n2,2.75,knock\n,,\n5, 6.1, "door bell"\n',
        "Label;Start (s);End (s)\nknock;2;2,75\ndoor bell;5;6,1\n",
        "audio/a.wav\thome\t2\t2.75\tknock\tmixture\naudio/a.wav\thome\t5\t6.1\tdoor bell\tmixture\n",
        "a.wav\t2\t2.75\tknock\nb.wav\t3\t4\tdog\nA.flac\t5\t6.1\tdoor bell\n",
        "filename,onset,offset,event_label\nb,,,\na,2,2.75,knock\nb,3,4,dog\na,5,6.1,door bell",
        "start,duration,label\n2,0.75,knock\n5,1.1,door bell",
        "start duration label\n2 0.75 knock\n5 1.1 door bell",
        "Time (ms);Length (ms);What\n2000;750;knock\n5000;1100;door bell",
        RAVEN.format("") + "1\tWaveform 1\t1\t2\t2.75\t500\tknock\n"
        "1\tSpectrogram 1\t1\t2\t2.75\t500\tknock\n2\tWaveform 1\t1\t5\t6.1\t0\tdoor bell\n",
        RAVEN.format("Begin Path\tFile Offset (s)\t") + "1\tS\t1\t3\t4\t0\tC:\\b.wav\t3\tdog\n"
        "2\tS\t1\t62\t62.75\t0\tC:\\a.wav\t2\tknock\n3\tS\t1\t65\t66.1\t0\tC:\\a.wav\t5\tdoor bell\n",
    ],
)
def test_label_files_as_people_save_them(tmp_path, text):
    assert marks_in(tmp_path, text) == MARKS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("3\t3\tknock", "marks a point"),
        ("4\t3\tknock", "come before the end"),
        ("3\t4\t", "has no label"),
        ("0:03\t0:04\tknock", "in seconds"),
        ("3,5,4,5,knock", "add a heading"),
        ("3000\t4000\tknock", "are these times in seconds"),
        ("3\t4\ta/b", "MQTT topic"),
    ],
)
def test_a_doubtful_line_is_named(tmp_path, line, message):
    with pytest.raises(UserError, match=f"marks.txt: line 2: .*{message}"):
        marks_in(tmp_path, f"1\t2\tknock\n{line}\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("b.wav\t2\t3\tknock", "its marks are for 'b.wav'"),
        ("day1/a.wav\t2\t3\tknock\nday2/a.wav\t4\t5\tknock", "its marks are for 'day1/a.wav'"),
        ("start (samples),end (samples),label\n20,90,knock", "give times in seconds"),
        ("when,duration,label\n2,3,knock", "start `start`"),
        (RAVEN.format("").replace("Annotation", "Notes") + "1\tS\t1\t2\t3\t0\tx", "`Annotation`"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        marks_in(tmp_path, text)


@pytest.mark.parametrize("filler", ["1", " ", "("])
def test_a_huge_cell_takes_little_work(tmp_path, filler):
    began = time.process_time()
    assert marks_in(tmp_path, f"x,1{filler * 120_000}x") == []
    assert time.process_time() - began < 2


def test_a_marked_recording_in_a_folder_is_not_a_clip_of_that_folders_name(tmp_path):
    for day, name in (("day1", "hall.txt"), ("day2", "hall.Table.1.selections.txt")):
        (tmp_path / day).mkdir()
        write_scene(tmp_path / day / "hall.wav", "knock")
        (tmp_path / day / name).write_text(RAVEN.format("") + "1\tS\t1\t2\t2.75\t0\tknock\n")
    write_clips(tmp_path, "whistle", count=1)
    (tmp_path / "whistle/whistle-0.txt").write_text("Recorded in the garden.")
    assert [(example.label, example.recording) for example in Collection(tmp_path)] == [
        ("whistle", ""),
        ("knock", "day1/hall.wav"),
        ("knock", "day2/hall.wav"),
    ]


@pytest.mark.parametrize("start", ["n/a", "#VALUE!", "about 1"])
def test_a_spoilt_first_line_is_not_taken_for_a_title(tmp_path, start):
    with pytest.raises(UserError, match="line 1"):
        marks_in(tmp_path, f"{start}\t2\tknock\n3\t4\tknock\n")


@given(
    st.lists(
        st.tuples(
            st.integers(0, 9999),
            st.integers(1, 900),
            st.from_regex(r"[a-zé]{2,5}( [a-z]{2})?", fullmatch=True),
        ),
        min_size=1,
        max_size=6,
        unique=True,
    ),
    st.sampled_from(["\t", ",", ";", " "]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_marks_survive_any_separator(tmp_path, rows, separator, newline):
    marks = [(start / 8, (start + length) / 8, label) for start, length, label in rows]
    assert (
        marks_in(tmp_path, newline.join(separator.join(map(str, mark)) for mark in marks)) == marks
    )


@given(st.text('012.,;-e\t \n"ab\\', max_size=40))
def test_any_text_gives_sound_marks_or_a_message(tmp_path, text):
    with suppress(UserError):
        assert all(0 <= start < end and label for start, end, label in marks_in(tmp_path, text))


def test_a_long_recording_is_cut_at_its_marks(tmp_path):
    write_scene(tmp_path / "Hall.WAV", "knock", "doorbell")
    (tmp_path / "hall.txt").write_text("5\t6.1\tdoorbell\n2\t2.75\tknock\n")
    cut = [
        (e.label, e.recording, len(Audio.from_flac(e.flac).samples) / RATE)
        for e in Collection(tmp_path)
    ]
    assert cut == [
        ("knock", "Hall.WAV", 0.75),
        ("doorbell", "Hall.WAV", pytest.approx(1.1, abs=1e-3)),
    ]
    (tmp_path / "hall.txt").write_text("50\t51\tknock\n")
    with pytest.raises(UserError, match="line 1: ends at 51 s"):
        list(Collection(tmp_path))


def test_clutter_is_passed_over_and_accents_are_joined(tmp_path):
    write_clips(tmp_path, "knock", count=2)
    folder = (tmp_path / "knock").rename(tmp_path / unicodedata.normalize("NFD", "Porte d'entrée"))
    for name in (".DS_Store", "._knock-0.flac", "notes.txt", "Thumbs.db"):
        (folder / name).write_text("x")
        (tmp_path / name).write_text("x")
    assert [example.label for example in Collection(tmp_path)] == ["Porte d'entrée"] * 2


def test_every_unreadable_or_silent_clip_is_named(tmp_path):
    write_clips(tmp_path, "knock", count=1)
    (tmp_path / "knock/broken.wav").write_text("x")
    soundfile.write(tmp_path / "knock/quiet.wav", np.zeros(RATE), RATE)
    with pytest.raises(UserError, match=r"broken.wav: not readable.*\n.*quiet.wav: is silent"):
        list(Collection(tmp_path))


def test_names_that_show_a_common_recording(tmp_path):
    write_clips(tmp_path, "knock", count=5)
    names = ["1-22694-A", "1-22694-B", "hall_part1", "hall_part2", "knock001"]
    for path, name in zip(sorted((tmp_path / "knock").iterdir()), names, strict=True):
        path.rename(path.with_stem(name))
    assert [example.recording for example in Collection(tmp_path)] == [
        "1-22694",
        "1-22694",
        "hall",
        "hall",
        "",
    ]


@pytest.mark.parametrize(
    "label", ["", "a/b", "..", "a+", "#", "a\nb", "a\0", "x" * 65, "Unknown", "$SYS"]
)
def test_a_label_cannot_break_a_topic_or_a_path(label):
    with pytest.raises(UserError, match="label"):
        checked_label(label)


def test_identifiers_of_different_names_differ():
    assert (
        len({identifier(*parts) for parts in [("a b", "c"), ("a", "b c"), ("鐘",), ("門",)]}) == 4
    )
