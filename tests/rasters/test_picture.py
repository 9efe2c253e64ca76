"""What `show` draws of a record."""

import numpy as np
from PIL import Image

from earthrecord.rasters.folders import read_folder
from earthrecord.rasters.picture import draw_record
from earthrecord.rasters.scene_images import ScenePicker
from support.rasters import ramp, save, save_outline


def test_early_and_late_are_clear_of_one_season_and_in_true_colour(own_site):
    days = (
        20000115,
        20000701,
        20010705,
        20100101,
        20100601,
        20101101,
        20190401,
        20200710,
        20201101,
    )
    for day in days:
        quality = np.full((10, 10), 8 if day == 20000701 else 0, "uint16")
        bands = [ramp(low, low + 2000, "uint16") for low in (8000, 9000, 10_000, 20_000)]
        names = ["SR_B1", "SR_B2", "SR_B3", "SR_B4", "QA_PIXEL"]
        save(own_site / f"LE07_190025_{day}.tif", [*bands, quality], names)
    layers = read_folder(own_site.folder).layers
    series = [layer for layer in layers if layer.band == "nir08"]
    early, late = ScenePicker(own_site.folder, layers, []).early_and_late(series)
    assert (str(early.scene.day), str(late.scene.day)) == ("2001-07-05", "2020-07-10")
    np.testing.assert_allclose(late.pixels[0, 0], [0.075, 0.0475, 0.02], atol=1e-6)


def test_a_picture_has_each_satellites_series_and_the_outline(own_site, tmp_path):
    for product, day in (("MOD", 2020001), ("MYD", 2020009), ("MOD", 2021001)):
        save(own_site / f"{product}13Q1.A{day}_NDVI.tif", ramp(1000, 9000))
    own_site.build(area=save_outline(own_site.root / "a.geojson", 2, 8))
    draw_record("A", own_site.views / "s", None, tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as image:
        colours = {colour for _, colour in image.convert("RGB").getcolors(1 << 20)}
    second_satellite, outline = (0x5A, 0xA0, 0x2C), (0xFF, 0x2D, 0x95)
    assert {second_satellite, outline} <= colours
