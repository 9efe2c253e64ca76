"""Small records whose ground a test chooses, and drafting them."""

import json
from datetime import date, timedelta

import numpy as np

from earthrecord.drafting import TEMPLATES, draft
from earthrecord.progress import Progress
from support.rasters import save

_PRODUCTS = {"Terra": ("MOD13Q1", 161), "Aqua": ("MYD13Q1", 169)}


def write_modis(folder, ndvi, *, years=range(2003, 2023), satellites=_PRODUCTS, side=6):
    """Write three composites of each summer. `ndvi(year, satellite)` is a number or an image."""
    noise = np.random.default_rng(0)
    names, images = [], []
    for year in years:
        for satellite in satellites:
            product, first_day = _PRODUCTS[satellite]
            for day in range(first_day, first_day + 65, 32):
                names.append(f"{product}.A{year}{day}")
                image = ndvi(year, satellite) + noise.normal(0, 0.005, (side, side))
                images.append(np.where(np.isnan(image), -3000, 10_000 * image))
    pixels = np.array(images).astype("int16")
    save(folder / "ndvi.tif", pixels, names, side=250, nodata=-3000)
    save(folder / "pixel_reliability.tif", pixels * 0, names, side=250)
    return folder


def write_scene(folder, day, images, *, satellite="LT05", qa=5440, **options):
    """Write a Landsat scene, of images of green, red and near infrared."""
    scene = f"{satellite}_L2SP_190028_{day:%Y%m%d}_20230910_02_T1"
    for number, image in enumerate(images, start=2 if satellite == "LT05" else 3):
        stored = np.rint((image + 0.2) / 2.75e-5).astype("uint16")
        save(folder / f"{scene}_SR_B{number}.TIF", stored, nodata=0, **options)
    save(folder / f"{scene}_QA_PIXEL.TIF", np.full(images[0].shape, qa, "uint16"), **options)


def write_landsat(folder, reflectance, years, *, qa=lambda _: 5440, **options):
    """Write three Landsat 5 scenes a summer. `reflectance(year)` gives green, red and NIR."""
    for year in years:
        for day in (date(year, 6, 10) + timedelta(32 * step) for step in range(3)):
            write_scene(folder, day, reflectance(year), qa=qa(year), **options)
    return folder


def greening(year, _satellite):
    """The western half greens by 0.1 a decade, and the eastern half stays as it is."""
    return 0.4 + 0.01 * (year - 2003) * (np.arange(6) < 3)


def drafted(source, *templates, count=6, to=None, **options):
    """Draft quietly, beside the source, with only the named templates."""
    if templates:
        options["templates"] = [TEMPLATES[name] for name in templates]
    to = to or source.parent / "benchmark.yaml"
    quiet = Progress(quiet=True)
    return draft(source, to, count=count, data_dir=to.parent / "data", progress=quiet, **options)


def answers(result):
    """List each question's references by field."""
    return [{each.name: each.reference for each in q.spec.fields} for q in result.questions]


def write_sites(path, **sites):
    path.write_text(json.dumps({"sites": sites}))
    return path
