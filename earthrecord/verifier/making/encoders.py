"""A pretrained encoder for a task: getting its weights, and running its starter in a sandbox."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from earthrecord.engine.options import EngineOptions, with_groups
from earthrecord.engine.sandboxes import prepare_sandbox
from earthrecord.errors import InputError, MissingDataError
from earthrecord.progress import Progress
from earthrecord.sandbox import Mount, Sandbox, SandboxSpec, start_sandbox
from earthrecord.sandbox.deep_learning import IMAGES
from earthrecord.sandbox.spec import DATA
from earthrecord.support.files import open_to_all
from earthrecord.support.temp_folders import temp_folder
from earthrecord.support.text import read_json
from earthrecord.verifier.making.options import MakeOptions
from earthrecord.verifier.making.placing import SampleWriter
from earthrecord.verifier.making.samples import Sample
from earthrecord.verifier.task import ENTRY_FILE
from earthrecord.verifier.transfer import copy_out

ENCODER_FOLDER = "encoder"

_FILES = ("config.json", "model.safetensors")
_PROGRAM = Path(__file__).parents[1] / "starter" / "encoder.py"
_LARGEST_OUTPUT_BYTES = 20_000_000_000
_SHORT_NAMES = {
    **{f"resnet{depth}": f"resnet{depth}.a1_in1k" for depth in (18, 34, 50, 101)},
    "efficientnet_b0": "efficientnet_b0.ra_in1k",
}


class Encoder:
    """The weights of a timm model, on this machine."""

    def __init__(self, options: MakeOptions, progress: Progress) -> None:
        """Fetch the weights that the options name, unless they name a folder."""
        self._options, self._progress = options, progress
        self.name = str(options.encoder)
        if Path(self.name).is_dir():
            self.files = {name: Path(self.name, name) for name in _FILES}
            self.name = Path(self.name).resolve().name
        else:
            self.name = _SHORT_NAMES.get(self.name, self.name)
            if "/" not in self.name:
                self.name = f"timm/{self.name}"
            self.files = {_FILES[0]: self._download(_FILES[0])}
        config = read_json(self.files[_FILES[0]])
        if not (isinstance(config, dict) and "architecture" in config):
            raise InputError(
                f"{self.name} is not in timm's format. Name one of timm's models on the hub, such "
                "as timm/resnet18.a1_in1k. --extra gives the agent any other weights."
            )
        if _FILES[1] not in self.files:
            self.files[_FILES[1]] = self._download(_FILES[1])
        if not self.files[_FILES[1]].is_file():
            raise MissingDataError(f"{self.files[_FILES[1]]} is missing.")

    def place(self, writer: SampleWriter, data: Path) -> None:
        for name, path in self.files.items():
            writer.place(path, data / ENCODER_FOLDER / name)

    def write_features(self, samples: Sequence[Sample], file: Path) -> None:
        """Write a .npz with the frozen encoder's features of each sample."""
        self._progress.note(f"Computing the features of {len(samples):,} samples.")
        with temp_folder() as scratch:
            data, output = scratch / "data", scratch / "output"
            writer = SampleWriter(data)
            self.place(writer, data)
            for sample in samples:
                for name, content in sample.inputs.items():
                    writer.place(content, data / "inputs" / sample.id / name)
            output.mkdir()
            self._run(data, ["--features", DATA, f"{DATA}/inputs", "features.npz"], output)
            shutil.move(output / "features.npz", file)

    def fit_starter(self, data: Path) -> None:
        """Fine-tune the encoder on a task's training samples, and write that as its starter."""
        self._progress.note(f"Fine-tuning {self.name} for the starter.")
        (data / "starter").mkdir()
        self._run(data, ["--fit", DATA, str(self._options.starter_steps)], data / "starter")

    def _run(self, data: Path, arguments: list[str], output: Path) -> None:
        """Run the starter's program, and copy its folder to `output` afterwards."""
        errors = bytearray()

        def show(stream: int, chunk: bytes) -> None:
            if stream == 2:
                errors.extend(chunk)
            elif text := chunk.decode(errors="replace").strip():
                self._progress.note(text)

        with self._sandbox_with(data) as sandbox:
            sandbox.write_file(f"starter/{ENTRY_FILE}", _PROGRAM.read_bytes())
            ran = sandbox.run(["python3", ENTRY_FILE, *arguments], cwd="starter", on_output=show)
            if ran.status:
                said = [*sandbox.notices.take(), errors.decode(errors="replace").strip()[-400:]]
                raise InputError(
                    f"The starter cannot use {self.name} on these samples. Check that all images "
                    f"have the same bands, and their labels' size. It said:\n{' '.join(said)}"
                )
            copy_out(sandbox, "starter", output, _LARGEST_OUTPUT_BYTES, follow_links=False)

    @contextmanager
    def _sandbox_with(self, data: Path) -> Iterator[Sandbox]:
        open_to_all(data)
        mounts = (Mount(source=data, target=DATA),)
        with start_sandbox(self._spec.model_copy(update={"mounts": mounts})) as sandbox:
            yield sandbox

    @cached_property
    def _spec(self) -> SandboxSpec:
        options = with_groups(EngineOptions(), self._options)
        if options.sandbox == "none":
            raise InputError("An encoder's starter needs a sandbox. Leave out --sandbox none.")
        image = options.image or IMAGES["cuda" if options.gpus else "cpu"]
        return prepare_sandbox(replace(options, image=image), {}, self._progress).spec

    def _download(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.name, file, endpoint=os.environ.get("HF_ENDPOINT")))
        except Exception as error:  # the hub's library has its own kinds, and its HTTP client's
            cause = " ".join(str(error).split())[:300]
            raise MissingDataError(
                f"Cannot fetch {file} of {self.name}: {cause}\nName a model with its tag, as in "
                f"resnet18.a1_in1k, or a folder that has {' and '.join(_FILES)}."
            ) from error
