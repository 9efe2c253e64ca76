"""Settings that must precede the imports of numpy and rasterio."""

import os
import sys

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["GDAL_DISABLE_READDIR_ON_OPEN"] = "EMPTY_DIR"
    # Where boto3 is installed, rasterio spends 0.2 s importing it. The files here are local.
    sys.modules["boto3"] = None  # type: ignore[assignment]
