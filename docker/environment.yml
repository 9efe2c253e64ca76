# What the agent can use. pins.txt fixes every version, of these and of what they bring along.
# The -base and -core builds leave out a window toolkit, web maps and a cluster scheduler, none of
# which works offline; mapclassify and pyarrow are the useful parts of the full builds.
name: base
channels:
  - conda-forge
dependencies:
  - python
  - gdal
  - rasterio
  - xarray
  - rioxarray
  - netcdf4
  - h5netcdf
  - numpy  # below 2.5, which warns at each read of the rasterio that goes with GDAL 3.10
  - pandas
  - scipy
  - scikit-learn
  - scikit-image
  - statsmodels
  - matplotlib-base
  - geopandas-base
  - mapclassify
  - shapely
  - pyproj
  - pyogrio
  - dask-core
  - pyarrow
  - pillow
  - tqdm
  - pyyaml
  - jq
  - git
