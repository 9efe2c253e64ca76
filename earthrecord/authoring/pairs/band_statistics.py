"""The statistics that GDAL keeps with a raster. After a change, they would tell the old values."""

from collections.abc import Callable, Mapping
from xml.etree import ElementTree

import numpy as np

from earthrecord.rasters.products import Pixels

_PREFIX = "STATISTICS_"
_MEASURES: dict[str, Callable[[Pixels], object]] = {
    "MINIMUM": np.min,
    "MAXIMUM": np.max,
    "MEAN": np.mean,
    "STDDEV": np.std,
    "MEDIAN": np.median,
    "COUNT": np.size,
}
_NOT_ABOUT_VALUES = ("APPROXIMATE", "SKIPFACTORX", "SKIPFACTORY", "EXCLUDEDVALUES")


def restate_statistics(
    tags: Mapping[str, str], pixels: Pixels, nodata: float | None
) -> dict[str, str]:
    """Compute again the statistics among a band's tags. One that we do not know is emptied."""
    names = [key.removeprefix(_PREFIX) for key in tags if key.startswith(_PREFIX)]
    if not names:
        return {}
    values = _values(pixels, nodata)
    restated = {}
    for name in names:
        if name == "VALID_PERCENT":
            restated[name] = f"{100 * values.size / pixels.size:.4g}"
        elif name in _MEASURES and values.size:
            restated[name] = f"{_MEASURES[name](values):.14g}"
        elif name == "COVARIANCES" and values.size and "," not in tags[_PREFIX + name]:
            restated[name] = f"{values.var():.14g}"
        elif name not in _NOT_ABOUT_VALUES:
            restated[name] = ""
    return {_PREFIX + name: value for name, value in restated.items()}


def restate_aux_xml(
    content: bytes, indexes: set[int], read: Callable[[int], tuple[Pixels, float | None]]
) -> bytes:
    """Compute again what an .aux.xml file says of the values of the numbered bands.

    Args:
        read: Gives a band's new pixels, and its nodata value.
    """
    document = ElementTree.fromstring(content)
    is_changed = False
    for band in document.iter("PAMRasterBand"):
        index = int(band.get("band", 0))
        items = {item.get("key", ""): item for item in band.iter("MDI")}
        histograms = list(band.iter("HistItem"))
        has_statistics = any(key.startswith(_PREFIX) for key in items)
        if index not in indexes or not (has_statistics or histograms):
            continue
        is_changed = True
        pixels, nodata = read(index)
        tags = {key: item.text or "" for key, item in items.items()}
        for key, value in restate_statistics(tags, pixels, nodata).items():
            items[key].text = value
        for histogram in histograms:
            _count_again(histogram, _values(pixels, nodata))
    if not is_changed:
        return content
    ending = content[len(content.rstrip()) :]
    return bytes(ElementTree.tostring(document, encoding="utf-8")) + ending


def _count_again(histogram: ElementTree.Element, values: Pixels) -> None:
    """Fill a histogram's buckets anew, between new ends, since those are the old extremes."""
    ends = (float(values.min()) - 0.5, float(values.max()) + 0.5) if values.size else (-0.5, 0.5)
    counts, _ = np.histogram(values, int(histogram.findtext("BucketCount", "1")), ends)
    texts = {
        "HistMin": f"{ends[0]:.14g}",
        "HistMax": f"{ends[1]:.14g}",
        "HistCounts": "|".join(map(str, counts)),
    }
    for element in histogram:
        element.text = texts.get(element.tag, element.text)


def _values(pixels: Pixels, nodata: float | None) -> Pixels:
    is_value = np.isfinite(pixels)
    if nodata is not None:
        is_value &= pixels != nodata
    return np.asarray(pixels[is_value], float)
