"""Encoders from the hub, in the deep-learning environments."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from earthrecord.verifier import MakeOptions, VerifierOptions, grade_pipeline, make_task, run_task
from support.coding_agents import finish, shell
from support.command import earthrecord
from support.model_server import MODEL, steps
from support.shared import CHECKOUT, shared
from support.suites import QUIET
from support.tasks import HALVES, ids, starter_score
from support.tiles import save

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(
        "EARTHRECORD_TEST_PACKAGES" not in os.environ, reason="run `make test-real ONLY=encoder`"
    ),
]

AGENT = "claude-code"
TRAIN_AGAIN = """cp -r pipeline gentler && cd gentler
sed -i 's/300, 8, 1e-3/150, 8, 3e-4/' predict.py
python3 predict.py --fit /data && verify --path /work/gentler --note gentler"""


@pytest.fixture(scope="module", autouse=True)
def _kept_downloads():
    """The environment and the agent are large, so they outlast the test run."""
    links = [Path(os.environ["EARTHRECORD_CACHE"], name) for name in ("packages", "agents")]
    for link in links:
        kept = Path(os.environ[f"EARTHRECORD_TEST_{link.name.upper()}"])
        kept.mkdir(exist_ok=True)
        link.symlink_to(kept)
    yield
    for link in links:
        link.unlink()


def test_a_named_agent_fine_tunes_the_encoder(model_server, require_backend, tmp_path, capsys):
    example = [sys.executable, CHECKOUT / "examples/scene_classes.py"]
    subprocess.run([*example, shared("real/romania-forest"), tmp_path / "dates"], check=True)
    plain = make_task("folders", tmp_path / "dates", tmp_path / "plain", progress=QUIET)
    sandbox, task = require_backend("docker"), tmp_path / "deep"
    flags = ("--encoder", "resnet18", "--to", task, "--sandbox", sandbox)
    earthrecord("verifier", "make", "folders", tmp_path / "dates", *flags, timeout_s=900)

    training = shell(AGENT, TRAIN_AGAIN)
    training.calls[0][1]["timeout"] = 600_000
    model_server.script = steps(shell(AGENT, "verify --note starter"), training, finish(AGENT))
    options = VerifierOptions(out=tmp_path / "out", sandbox=sandbox, agent=AGENT)
    result = run_task(task, MODEL, options, QUIET)

    first, second = result.submissions
    assert (first.status, second.status, result.tested.status) == ("scored",) * 3
    assert first.score != second.score
    pixels = starter_score(plain)
    with capsys.disabled():
        print(
            f"\nTest mIoU: pixel classifier {pixels:.1f}, ResNet-18 starter "
            f"{result.starter_score:.1f}, the agent's {result.test_score:.1f}."
        )
    # One class for all pixels can score at most 20 of five classes. These labels follow each
    # pixel's own spectrum, so the encoder need not beat the pixel classifier.
    assert result.starter_score > 20


@pytest.mark.parametrize("backend_name", ["bubblewrap", "apptainer"])
def test_k_center_and_heights_use_the_encoder(backend_name, require_backend, tmp_path):
    chance = np.random.default_rng(0)
    for number in range(8):
        stripes = HALVES if number != 3 else np.indices((16, 16))[0] % 2
        image = np.kron(200 * stripes + chance.integers(9, size=(3, 16, 16)), np.ones((4, 4)))
        save(tmp_path / f"source/images/{number}.tif", image.astype("u1"))
        save(tmp_path / f"source/labels/{number}.tif", np.kron(stripes, np.full((4, 4), 200, "u2")))
    (tmp_path / "source/samples.csv").write_text("id,split\n6,val\n7,test\n")
    sandbox = require_backend(backend_name)
    chosen = {"few": 2, "select": "k-center", "metric": "open-canopy", "sandbox": sandbox}
    options = MakeOptions(encoder="resnet18", starter_steps=60, **chosen)
    task = make_task("folders", tmp_path / "source", tmp_path / "task", options, QUIET)

    assert "3" in ids(task, "train")
    config = json.loads((task.harness / "encoder/config.json").read_text())
    assert config["architecture"] == "resnet18"
    starter = task.harness / "starter"
    grade = grade_pipeline(task.folder, starter, "test", VerifierOptions(sandbox=sandbox), QUIET)
    assert grade.score < 5  # any one height for all pixels is off by 10 m


@pytest.mark.parametrize("image", ["deep-learning", "deep-learning-cuda"])
def test_a_transformer_and_the_other_libraries_work_together(image, require_backend, tmp_path):
    where = {"sandbox": require_backend("docker"), "image": image}
    encoder = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"  # timm reads its first weights as .npz
    options = MakeOptions(encoder=encoder, starter_steps=2, **where)
    task = make_task("sample", None, tmp_path / "task", options, QUIET)
    pipeline = shutil.copytree(task.harness / "starter", tmp_path / "pipeline")
    program = pipeline / "predict.py"
    first = "import torch, rasterio, pycocotools, segmentation_models_pytorch"
    program.write_text(f"{first}\n{program.read_text()}")
    grade = grade_pipeline(task.folder, pipeline, "test", VerifierOptions(**where), QUIET)
    assert grade.status == "scored", grade
