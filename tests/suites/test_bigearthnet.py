import base64
import io
import json
import os
import random
import tarfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow
import pytest
import rasterio
import sacrebleu
from PIL import Image
from pyarrow import parquet
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from earthrecord.errors import InputError, MissingDataError
from earthrecord.suites import SuiteOptions, fetch_suite, open_suite, run_suite
from support.model_server import MODEL, HttpError, Reply, call, text_of
from support.shared import shared
from support.suites import QUIET, scored, shown_to_judge

NAME = "bigearthnet-txt"
PATCH = "S2A_MSIL2A_20170613T101031_N9999_R022_T33UUP_75_43"
RADAR = "S1A_IW_GRDH_1SDV_20170613T165043_33UUP_70_48"
GIVEAWAYS = {"country": "Austria", "season": "Summer", "climate_zone": "Cold", "latitude": 48.25}


def write_rows(folder, *rows):
    folder.mkdir(exist_ok=True)
    usual = {"patch_id": PATCH, "s1_name": RADAR, "input": "?", "category": "x", "split": "bench"}
    rows = [{"ID": n, **usual, **GIVEAWAYS, **row} for n, row in enumerate(rows)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "BigEarthNet.txt.parquet", 2)
    return folder


def figures(tmp_path, kind, pairs, **options):
    folder = write_rows(tmp_path / "data", *({"type": kind, "output": true} for _, true in pairs))
    rows = [{"ID": n, "response": given} for n, (given, _) in enumerate(pairs)]
    return scored(NAME, rows, folder, tmp_path, **options)


def test_only_the_bench_split_is_read_and_options_may_hold_commas(tmp_path):
    question = "Which zone? a) Cold, no dry season, b) Arid (a) kind), c) Polar, d) Temperate, dry"
    splits = ["train", "test", "validation", "bench", "test"]
    rows = [{"type": "mcq", "input": question, "output": "d", "split": split} for split in splits]
    (item,) = open_suite(NAME, write_rows(tmp_path, *rows)).load()
    assert item.id == "3"
    assert item.options == ["Cold, no dry season", "Arid (a) kind)", "Polar", "Temperate, dry"]


def test_a_reference_in_an_unknown_form_is_refused(tmp_path):
    with pytest.raises(InputError, match="not in a known form"):
        figures(tmp_path, "bounding box", [("[0 0, 1 1]", "<loc12>")])


def test_real_bands_reach_the_model_and_nothing_that_gives_the_answer_away(tmp_path, model_server):
    real = shared("bigearthnet-txt")
    row = {
        "type": "bounding box",
        "input": "Box <point>(0.8, 0.1)</point>.",
        "output": "[0 0, 1 1]",
    }
    folder = write_rows(tmp_path / "data", row)
    for name in ("BigEarthNet-S1", "BigEarthNet-S2"):
        (folder / name).symlink_to(real / name)
    model_server.script = lambda request: Reply("[0 0, 1 0.5]")
    options = SuiteOptions(data_dir=folder, out=tmp_path, settings={"images": "multispectral,sar"})
    assert run_suite(NAME, MODEL, options, QUIET).overall["mIoU"] == 50
    (request,) = model_server.requests
    files = [base64.b64decode(url.partition(",")[2]) for url in request.images]
    rgb, _, _, infrared, radar = (np.array(Image.open(io.BytesIO(file))) for file in files)

    def band(name):
        with rasterio.open(next(real.rglob(f"*_{name}.tif"))) as file:
            return file.read(1).astype(float)

    true_colour = np.dstack([band(name) for name in ("B04", "B03", "B02")])
    assert (rgb == np.round(255 * np.clip(true_colour / 3558, 0, 1))).all()
    short_wave = np.round(255 * np.clip(band("B12") / 6000, 0, 1))
    assert (infrared[..., 0] == short_wave.repeat(2, 0).repeat(2, 1)).all()
    assert (radar[..., 0] == np.round(255 * np.clip((band("VV") + 25) / 25, 0, 1))).all()
    assert "Box (0.8, 0.1)." in text_of(request.messages[0])
    sent = json.dumps(request.body).encode() + b"".join(files)
    for secret in (*GIVEAWAYS.values(), "33UUP", "20170613"):
        assert str(secret).encode() not in sent


def test_boxes_are_ordered_clipped_and_kept_in_the_denominator(tmp_path):
    true = "[0.1 0.1, 0.5 0.3]"
    replies = ["[0.5 0.3, 0.1 0.1]", "[0.1 0.1, 0.3 0.3]", "[-9 0.1, 0.5 0.3]", "[0 0, 0 0]", "No."]
    overall = figures(tmp_path, "bounding box", [(reply, true) for reply in replies]).overall
    assert overall == {
        "mIoU": 46,
        "acc@25": 60,
        "acc@50": 60,
        "acc@75": 40,
        "acc@90": 20,
        "extraction_rate": 80,
    }


@pytest.mark.parametrize(
    ("reply", "settings"),
    [
        ('[{"bbox_2d": [100, 100, 500, 300]}]', {"box_scale": 1000}),
        ('[{"box_2d": [100, 100, 300, 500]}]', {"box_scale": 1000, "box_order": "yx"}),
        ("[0.1 0.1, 0.3 0.5]", {"box_order": "yx"}),
        ("[12, 12, 60, 36]", {"box_scale": 120}),
    ],
)
def test_another_convention_is_named_and_declared_but_never_guessed(reply, settings, tmp_path):
    pairs = [(reply, "[0.1 0.1, 0.5 0.3]")]
    undeclared = figures(tmp_path, "bounding box", pairs)
    flags = " ".join(f"-O {name}={value}" for name, value in settings.items())
    assert undeclared.overall["mIoU"] < 40
    assert f"would be 100% with {flags}." in " ".join(undeclared.warnings)
    declared = figures(tmp_path, "bounding box", pairs, settings=settings)
    assert (declared.overall["mIoU"], declared.warnings) == (100, [])


@pytest.mark.parametrize("settings", [{}, {"box_scale": 100}])
def test_geochats_form_is_in_hundredths(settings, tmp_path):
    pairs = [("{<64><0><100><71>}", "[0.64 0.0, 1.0 0.71]")]
    assert figures(tmp_path, "bounding box", pairs, settings=settings).overall["mIoU"] == 100


@pytest.fixture
def archives(tmp_path):
    """The real patch among others. What follows it in the optical archive is damaged."""
    real, folder = shared("bigearthnet-txt"), tmp_path / "archives"
    folder.mkdir()
    noise = random.Random(0).randbytes(3_000_000)
    for name in ("BigEarthNet-S1", "BigEarthNet-S2"):
        with (
            pyarrow.output_stream(folder / f"{name}.tar.zst") as stream,
            tarfile.open(None, "w|", stream) as tar,
        ):
            for place in ("before", "after"):
                other = tarfile.TarInfo(f"{name}/{place}/{place}_B04.tif")
                other.size = len(noise)
                tar.addfile(other, io.BytesIO(noise[::-1] if place == "after" else noise))
                if place == "before":
                    tar.add(real / name, name)
    os.truncate(folder / "BigEarthNet-S2.tar.zst", 5_800_000)
    return folder


def test_a_run_takes_only_its_patches_from_an_archive(archives, tmp_path, model_server):
    write_rows(archives, {"type": "binary", "output": "yes"})
    model_server.script = lambda request: Reply("yes")
    result = run_suite(NAME, MODEL, SuiteOptions(data_dir=archives, out=tmp_path / "out"), QUIET)
    taken = list(archives.rglob("*.tif"))
    assert (result.overall["binary_accuracy"], len(taken)) == (100, 10)
    for path in taken:
        assert (
            path.read_bytes()
            == (shared("bigearthnet-txt") / path.relative_to(archives)).read_bytes()
        )


def test_archives_are_streamed_from_the_web_across_a_broken_connection(archives, tmp_path):
    folder, ranges = write_rows(tmp_path / "data", {"type": "binary", "output": "yes"}), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            ranges.append(self.headers.get("Range"))
            start = int((ranges[-1] or "bytes=0-")[6:-1])
            content = (archives / self.path[1:]).read_bytes()[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(content if start else content[:1_500_000])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {"archives": f"http://127.0.0.1:{server.server_port}/", "images": "rgb,sar"}
        for _ in range(2):
            fetch_suite(NAME, folder, progress=QUIET, settings=settings)
        server.shutdown()
    assert ranges == [None, "bytes=1500000-"] * 2
    assert (len(list(folder.rglob("*.tif"))), list(folder.rglob("*.zst"))) == (12, [])


def test_an_archive_that_is_cut_short_or_lacks_a_patch_is_named(archives, tmp_path):
    folder = write_rows(
        tmp_path / "data",
        {"type": "binary", "output": "yes", "patch_id": "a_1_2", "s1_name": "b_1_2_3"},
    )
    with pytest.raises(InputError, match=r"Cannot read .*S2\.tar\.zst to its end"):
        fetch_suite(NAME, folder, progress=QUIET, settings={"archives": str(archives)})
    with pytest.raises(MissingDataError, match="lacks 2 files, such as b_1_2_3_VH"):
        fetch_suite(
            NAME, folder, progress=QUIET, settings={"archives": str(archives), "images": "sar"}
        )


@pytest.mark.parametrize("seed", range(3))
def test_caption_metrics_equal_the_coco_tools_and_sacrebleu(seed, tmp_path):
    chance = random.Random(seed)
    trues = [[f"w{chance.randrange(25)}" for _ in range(chance.randint(3, 90))] for _ in range(30)]
    givens = [
        [w if chance.random() < 0.8 else "other" for w in t if chance.random() < 0.9] for t in trues
    ]
    givens[0] = []
    pairs = [(", ".join(g).upper() + ".", " ".join(t)) for g, t in zip(givens, trues, strict=True)]
    overall = figures(tmp_path, "captioning", pairs).overall
    true_texts = [" ".join(words) for words in trues]
    given_texts = [" ".join(words) for words in givens]
    true = {n: [text] for n, text in enumerate(true_texts)}
    given = {n: [text] for n, text in enumerate(given_texts)}
    assert overall["ROUGE-L"] == pytest.approx(100 * Rouge().compute_score(true, given)[0])
    assert overall["CIDEr-D"] == pytest.approx(100 * Cider().compute_score(true, given)[0])
    assert overall["BLEU-4"] == pytest.approx(100 * Bleu().compute_score(true, given)[0][3])
    bleu = sacrebleu.corpus_bleu(given_texts, [true_texts], "none", tokenize="none")
    assert overall["BLEU-4"] == pytest.approx(bleu.score)


def test_clair_is_a_mean_over_all_rows_and_unknown_while_the_judge_fails(tmp_path, model_server):
    pairs = [("a lake", "a pond"), ("a town", "a wood"), ("", "a field")]
    model_server.script = lambda request: HttpError(400)
    failed = figures(tmp_path, "captioning", pairs, judge=MODEL)
    assert (failed.is_complete, failed.overall["CLAIR"]) == (False, None)
    assert failed.overall["ROUGE-L"] > 0
    scores = {"a lake": 80, "a town": 10}
    model_server.script = lambda r: call(
        "submit", reason="So.", score=scores[shown_to_judge(r)["candidate"]]
    )
    assert figures(tmp_path, "captioning", pairs, judge=MODEL).overall["CLAIR"] == 30
