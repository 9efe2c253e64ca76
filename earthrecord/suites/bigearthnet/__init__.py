"""BigEarthNet.txt: questions, boxes and captions on Sentinel-1 and Sentinel-2 patches."""

from earthrecord.suites.bigearthnet.suite import BigEarthNetTxt

__all__ = ["BigEarthNetTxt"]
