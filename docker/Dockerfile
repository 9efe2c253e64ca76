# The agent's environment. Any Debian-like base with micromamba on its PATH will do.
ARG BASE_IMAGE=mambaorg/micromamba:2.0.5-ubuntu24.04
FROM ${BASE_IMAGE}

USER root
COPY environment.yml pins.txt /tmp/build/
RUN export MAMBA_ROOT_PREFIX=/opt/conda \
    && mkdir -p /opt/conda/conda-meta \
    && touch /opt/conda/conda-meta/history \
    && cp /tmp/build/pins.txt /opt/conda/conda-meta/pinned \
    && micromamba install --yes --quiet --file /tmp/build/environment.yml \
    && micromamba clean --yes --quiet --all \
    && rm -rf /tmp/build /opt/conda/pkgs

RUN useradd --uid 1500 --user-group --shell /bin/bash --home-dir /work --no-create-home agent \
    && install -d -o agent -g agent /work \
    && install -d /data

ENV PATH=/opt/conda/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    PROJ_DATA=/opt/conda/share/proj \
    GDAL_DATA=/opt/conda/share/gdal \
    MPLCONFIGDIR=/work/.config/matplotlib \
    XDG_CACHE_HOME=/work/.cache \
    HOME=/work

# A broken environment fails the build, not a paid run.
RUN HOME=/root python3 -c "import dask.array, geopandas, h5netcdf, netCDF4, pyogrio, rioxarray, skimage, sklearn, statsmodels.api; from osgeo import gdal" \
    && find /work -mindepth 1 -delete

USER 1500:1500
WORKDIR /work
ENTRYPOINT []
CMD ["sleep", "infinity"]
