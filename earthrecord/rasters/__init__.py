"""What the files of a view hold.

Rules (`rules`, `identify`) say what each band of a file (`files`) is, and `products` what its
numbers mean. A `survey` of a folder gives its `layers`. `checking` holds that reading against the
pixels, and `cube` and `picture` present it.

The modules from `gdal` to `survey` are also part of the baselines' program, which runs in the
sandbox. `earthrecord.baselines` lists them, and says what they may import.
"""
