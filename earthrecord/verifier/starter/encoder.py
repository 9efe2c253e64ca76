"""A plain start: a pretrained encoder, fine-tuned with a light feature-pyramid decoder.

python3 predict.py INPUTS OUTPUT               writes OUTPUT/<id>.npy for each folder INPUTS/<id>
python3 predict.py --fit DATA [STEPS]          writes model.pt, from DATA/train and DATA/encoder
python3 predict.py --features DATA INPUTS FILE writes the frozen encoder's features, as .npz
"""

import json
import sys
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import timm
import torch
from torch import nn
from torch.nn import functional

MODEL = Path(__file__).with_name("model.pt")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS, BATCH, LEARNING_RATE = 300, 8, 1e-3
CROP_PX, WINDOW_PX, DECODER_WIDTH = 128, 512, 64
SAMPLES_FOR_STATISTICS = 100
IGNORED = -1
HEIGHT_UNIT_M = 10


def read(path: Path) -> Any:
    """Bands, rows and columns. Of a time series, the median."""
    if path.suffix == ".npy":
        values = np.load(path)
        if values.ndim == 4:
            return np.median(values, axis=0)
        return values.reshape(-1, *values.shape[-2:])
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as file:
        return file.read()


def image_of(sample: Path) -> Any:
    """The bands of all the sample's images."""
    bands = [read(path) for path in sorted(sample.iterdir()) if path.suffix != ".json"]
    return torch.from_numpy(np.concatenate(bands).astype(np.float32)).nan_to_num(0, 0, 0)


def target_of(label: Path, classes: list[int]) -> Any:
    """Each pixel's index among the classes, or else its height. IGNORED where it is not scored."""
    bands = read(label)
    if classes:
        target = np.full(bands[0].shape, IGNORED)
        for index, value in enumerate(classes):
            target[bands[0] == value] = index
    else:
        is_scored = (bands[0] >= 0) & (bands[0] < 600) & (bands[1:] > 0).all(axis=0)
        target = np.where(is_scored, bands[0] / 10 / HEIGHT_UNIT_M, IGNORED)
    return torch.from_numpy(target.astype(np.float32))


class Network(nn.Module):  # type: ignore[misc]
    """Sums the encoder's feature maps at the finest one's size, and predicts from that."""

    def __init__(self, architecture: str, bands: int, outputs: int, weights: Path | None) -> None:
        super().__init__()
        options: dict[str, Any] = {"in_chans": bands, "pretrained": weights is not None}
        if weights:
            options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
        if architecture.startswith(("vit", "deit", "eva")):
            options |= {"dynamic_img_size": True, "dynamic_img_pad": True}
        self.encoder = timm.create_model(architecture, features_only=True, **options)
        widths = self.encoder.feature_info.channels()
        self.laterals = nn.ModuleList(nn.Conv2d(width, DECODER_WIDTH, 1) for width in widths)
        self.head = nn.Sequential(
            nn.Conv2d(DECODER_WIDTH, DECODER_WIDTH, 3, padding=1),
            nn.GroupNorm(8, DECODER_WIDTH),
            nn.ReLU(),
            nn.Conv2d(DECODER_WIDTH, outputs, 1),
        )
        self.register_buffer("mean", torch.zeros(bands, 1, 1))
        self.register_buffer("deviation", torch.ones(bands, 1, 1))

    def learn_scale(self, samples: list[Path]) -> None:
        step = 1 + len(samples) // SAMPLES_FOR_STATISTICS
        pixels = torch.cat([image_of(each)[:, ::4, ::4].flatten(1) for each in samples[::step]], 1)
        self.mean[:, 0, 0], self.deviation[:, 0, 0] = pixels.mean(1), pixels.std(1).clamp(1e-6)

    def encode(self, images: Any) -> Any:
        return self.encoder((images.to(DEVICE) - self.mean) / self.deviation)

    def forward(self, images: Any) -> Any:
        maps = [each(found) for each, found in zip(self.laterals, self.encode(images), strict=True)]
        summed = sum(resized(each, maps[0].shape[-2:]) for each in maps)
        return resized(self.head(summed), images.shape[-2:])


def resized(maps: Any, size: Any) -> Any:
    return functional.interpolate(maps, tuple(size), mode="bilinear")


def pretrained(data: Path, samples: list[Path], outputs: int) -> tuple[Network, dict[str, Any]]:
    """Make a network with the task's encoder. Return it, and what is needed to make it again."""
    config = json.loads((data / "encoder" / "config.json").read_text("utf-8"))
    bands = len(image_of(samples[0]))
    shape = {"architecture": config["architecture"], "bands": bands, "outputs": outputs}
    network = Network(**shape, weights=data / "encoder" / "model.safetensors")
    network.learn_scale(samples)
    return network.to(DEVICE), shape


def fit(data: Path, steps: int = STEPS) -> None:
    torch.manual_seed(0)
    chance = np.random.default_rng(0)
    classes = list(map(int, json.loads((data / "task.json").read_text("utf-8"))["classes"]))
    labels = sorted((data / "train" / "labels").iterdir())
    samples = [data / "train" / "inputs" / label.stem for label in labels]
    network, shape = pretrained(data, samples, len(classes) or 1)

    @lru_cache(maxsize=64)
    def example(index: int) -> Any:
        return torch.cat([image_of(samples[index]), target_of(labels[index], classes)[None]])

    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    network.train()
    for step in range(1, steps + 1):
        drawn = [example(index) for index in chance.integers(len(labels), size=BATCH).tolist()]
        side = min(CROP_PX, *(min(each.shape[1:]) for each in drawn))
        batch = torch.stack([random_crop(each, side, chance) for each in drawn]).to(DEVICE)
        loss = loss_of(network(batch[:, :-1]), batch[:, -1], are_classes=bool(classes))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 50 == 0:
            print(
                f"Step {step} of {steps}, on {DEVICE}: the loss is {loss.item():.3f}.", flush=True
            )
    torch.save({"shape": shape, "classes": classes, "weights": network.state_dict()}, MODEL)


def random_crop(bands: Any, side: int, chance: Any) -> Any:
    top, left = (int(chance.integers(size - side + 1)) for size in bands.shape[1:])
    crop = bands[:, top : top + side, left : left + side].rot90(int(chance.integers(4)), (1, 2))
    return crop.flip(2) if chance.integers(2) else crop


def loss_of(given: Any, target: Any, *, are_classes: bool) -> Any:
    is_scored = target != IGNORED
    if are_classes:
        losses = functional.cross_entropy(
            given, target.long(), ignore_index=IGNORED, reduction="none"
        )
    else:
        losses = (given[:, 0] - target).abs()
    return (losses * is_scored).sum() / is_scored.sum().clamp(1)


def predict(inputs: Path, output: Path) -> None:
    saved = torch.load(MODEL, DEVICE, weights_only=True)
    network = Network(**saved["shape"], weights=None).to(DEVICE).eval()
    network.load_state_dict(saved["weights"])
    for sample in sorted(inputs.iterdir()):
        rows = []
        for strip in image_of(sample).split(WINDOW_PX, dim=1):
            with torch.no_grad():
                rows.append(torch.cat([network(w[None])[0] for w in strip.split(WINDOW_PX, 2)], 2))
        given = torch.cat(rows, 1).cpu()
        if saved["classes"]:
            values = np.array(saved["classes"], np.uint8)[given.argmax(0).numpy()]
        else:
            values = (given[0] * HEIGHT_UNIT_M).clamp(0, 60).numpy()
        np.save(output / f"{sample.name}.npy", values)


def write_features(data: Path, inputs: Path, file: Path) -> None:
    samples = sorted(inputs.iterdir())
    network = pretrained(data, samples, 1)[0].eval()
    with torch.no_grad():
        images = (resized(image_of(sample)[None], (224, 224)) for sample in samples)
        features = [network.encode(image)[-1].mean((0, 2, 3)).cpu().numpy() for image in images]
    np.savez(file, ids=[sample.name for sample in samples], features=features)


def main(first: str, *others: str) -> None:
    if first == "--fit":
        fit(Path(others[0]), *map(int, others[1:]))
    elif first == "--features":
        write_features(*map(Path, others))
    else:
        predict(Path(first), Path(others[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
