"""Inputs past the documented limits are refused by a process with little memory and time."""

import gzip
import io
import resource
import tarfile
import zipfile
from contextlib import suppress

import numpy as np
import psutil
import pyarrow
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from earthrecord.download.members import ForwardReader, UnreadableArchive, members
from earthrecord.download.source import Span
from earthrecord.errors import InputError
from earthrecord.report import score_file
from earthrecord.suites.archives import dataset_file
from earthrecord.support.numbers import NumberReader
from earthrecord.support.text import parse_json
from support.benchmarks import question, write_benchmark
from support.command import Command
from support.datasets import member
from support.suites import QUIET
from support.tiles import save

SPARE_MEMORY_BYTES = 1 << 30
CPU_SECONDS = 30


def refusal(*arguments):
    with Command(*arguments, env={"OPENBLAS_NUM_THREADS": "1"}) as command:
        process = psutil.Process(command.pid)
        most_bytes = process.memory_info().data + SPARE_MEMORY_BYTES
        process.rlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
        process.rlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
        assert command.wait() == 2, command.stderr
    return command.stderr


def bomb(path, unit, megabytes):
    path.write_bytes(gzip.compress(unit * (1_000_000 // len(unit))) * megabytes)


def long_line(path):
    with path.open("wb") as file:
        file.write(b'{"id": "')
        file.truncate(1 << 30)


def laughs(level, first="[a, a, a, a, a, a, a, a, a]"):
    lines = (f"k{n + 1}: &k{n + 1} {level.format(', '.join([f'*k{n}'] * 9))}" for n in range(12))
    return "\n".join([f"k0: &k0 {first}", *lines])


def wide_parquet(path):
    ids = pyarrow.DictionaryArray.from_arrays(np.zeros(2000, "int32"), ["q" * 1_000_000])
    parquet.write_table(pyarrow.table({"id": ids}), path, store_schema=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.jsonl.gz", lambda path: bomb(path, b"a", 5000), "256 MB of text"),
        ("a.csv.gz", lambda path: bomb(path, b"\n", 200), "5,000,000 lines"),
        ("a.json.gz", lambda path: bomb(path, b"[],", 200), "5,000,000 lines, lists"),
        ("a.tsv.gz", lambda path: bomb(path, b"1\t", 200), "50,000,000 values"),
        ("a.jsonl", long_line, "256 MB of text"),
        ("a.json", lambda path: path.write_text("[" * 1_000_000), "more than 100 deep"),
        ("a.json", lambda path: path.write_text("[" * 200 + "]" * 200), "more than 100 deep"),
        ("a.parquet", wide_parquet, "more than 256 MB"),
    ],
)
def test_a_table(name, write, cause, data_dir, tmp_path):
    write(tmp_path / name)
    assert cause in refusal("score", tmp_path / name, "--data-dir", data_dir)


@pytest.mark.slow
def test_the_same_limits_hold_for_questions_and_runs(data_dir, tmp_path):
    bomb(tmp_path / "runs.jsonl.gz", b" ", 5000)
    assert "256 MB" in refusal("report", tmp_path / "runs.jsonl.gz", "--data-dir", data_dir)
    long_line(data_dir / "questions.jsonl")
    assert "256 MB" in refusal("list", "--data-dir", data_dir)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (laughs("[{}]"), "unfolds to more than"),
        (laughs("{{<<: [{}]}}", "{a: 1}"), "unfolds to more than"),
        (laughs("[{}]") + "\n? *k12\n: 1", "unfolds to more than"),
        ("a: &a [*a]", "unfolds to more than"),
        ("[" * 100_000, "more than 100 deep"),
        ("a: b\n" * 500_000, "2 MB of text"),
        ("# nothing\n", "is empty"),
    ],
    ids=range(7),
)
def test_yaml(text, cause, tmp_path):
    (tmp_path / "b.yaml").write_text(text)
    assert cause in refusal("build", tmp_path / "b.yaml", "--data-dir", tmp_path / "data")


def huge_image(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    grid = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-5, 0, 0, 0, -1e-5, 0)}
    layout = {"dtype": "int16", "tiled": True, "sparse_ok": True}
    rasterio.open(path, "w", "GTiff", 60_000, 60_000, 1, **grid, **layout).close()


@pytest.mark.slow
def test_an_image_that_decodes_to_gigabytes(data_dir, tmp_path):
    huge_image(data_dir / "views/site/MOD13Q1.A2019001.h01v01.061_250m_16_days_NDVI.tif")
    assert "decodes to 7.2 GB" in refusal("show", "q-1", "--data-dir", data_dir)
    huge_image(tmp_path / "huge/a.tif")
    small = save(tmp_path / "small/a.tif", np.zeros((2, 2), "uint8")).parent
    assert "decodes to 7.2 GB" in refusal("verifier", "score", "bright", small, tmp_path / "huge")
    assert "its shape is (60000" in refusal("verifier", "score", "bright", tmp_path / "huge", small)


def test_a_log_that_unpacks_to_gigabytes(data_dir, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as log:
        log.writestr("header.json", "{}")
        log.filelist[0].file_size = 3_000_000_000
    assert "a part of 3 GB" in refusal("report", tmp_path / "a.eval", "--data-dir", data_dir)


seeded = settings(derandomize=True, max_examples=150, deadline=None)
NAMES = st.lists(
    st.text("abé .", min_size=1, max_size=60).filter(lambda n: n.strip(".")), min_size=1, max_size=4
).map("/".join)
FILES = st.dictionaries(NAMES, st.binary(max_size=1200), max_size=4)
FORMATS = st.sampled_from([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT])


def tar_of(files, form):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", format=form) as tar:
        for name, content in files.items():
            tar.addfile(member(name, size=len(content)), io.BytesIO(content))
    return packed.getvalue()


def unpacked(archive, step):
    reader = ForwardReader(
        ((at, archive[at : at + step]) for at in range(0, len(archive), step)), "a.tar"
    )
    found = members(reader, Span(0, len(archive)))
    return {each.path: b"".join(reader.parts(each.size_bytes)) for each in found}


@seeded
@given(FILES, FORMATS, st.integers(7, 5000))
def test_an_archive_gives_its_files_however_the_stream_is_cut(files, form, step):
    assert unpacked(tar_of(files, form), step) == files


@seeded
@given(FILES, FORMATS, st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 255)), max_size=4))
def test_a_spoilt_archive_is_refused_or_stays_inside_its_view(files, form, changes):
    archive = bytearray(tar_of(files, form))
    for place, value in changes:
        archive[place] = value
    with suppress(UnreadableArchive, InputError):
        paths = unpacked(bytes(archive), 700)
        assert not [path for path in paths if path.startswith("/") or ".." in path.split("/")]


@settings(seeded, max_examples=40)
@given(st.lists(st.text("a./\\", min_size=1, max_size=7), min_size=1, max_size=3, unique=True))
def test_a_datasets_archive_writes_only_into_its_own_folder(tmp_path_factory, names):
    (folder := tmp_path_factory.mktemp("archive") / "data").mkdir()
    with zipfile.ZipFile(folder / "images.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "x")
    with suppress(InputError):
        dataset_file(folder, "x.tif", "images.zip", QUIET)
    files = [path.relative_to(folder.parent) for path in folder.parent.rglob("*") if path.is_file()]
    assert {path.parts[1][:7] for path in files} <= {"images.", ".unpack"}


@seeded
@given(
    st.decimals(-(10**9), 10**9, places=3),
    st.sampled_from(".,"),
    st.sampled_from(["", " ", ",", "."]),
)
def test_a_number_is_read_as_written_or_refused(number, mark, group):
    text = f"{number:,f}".translate({ord("."): mark, ord(","): group * (group != mark)})
    with suppress(ValueError):
        assert NumberReader([text, f"0{mark}5"], None).read(text) == float(number)


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    return write_benchmark(tmp_path_factory.mktemp("benchmark"), [question("q-1")])


PIECES = [
    *',;\t\n\r"{}[]:7.',
    "id",
    "count",
    "q-1",
    "answer",
    "pass",
    "null",
    "1e999",
    "\ufeff",
    "\0",
]


@seeded
@given(
    st.sampled_from(["", "id,count\nq-1,", '{"id": "q-1", "answer": ']),
    st.lists(st.sampled_from(PIECES), max_size=12),
)
def test_any_file_of_answers_is_scored_or_refused_in_words(benchmark, start, pieces):
    (path := benchmark / "answers.txt").write_text(text := start + "".join(pieces))
    with suppress(InputError):
        assert "7" in text or not any(run["right"] for run in score_file(path, benchmark).runs)


def test_nesting_up_to_the_limit_is_read():
    assert parse_json("[" * 100 + "]" * 100)
    with pytest.raises(ValueError, match="100 deep"):
        parse_json("[" * 101 + "]" * 101)
