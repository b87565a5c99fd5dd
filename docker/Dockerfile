# From the repository's root: docker build -f docker/Dockerfile -t superdb .
FROM python:3.14-slim

# rasterio's wheel expects this of the system.
RUN apt-get update && apt-get install -y --no-install-recommends libexpat1 \
    && rm -r /var/lib/apt/lists

COPY pyproject.toml README.md LICENSE /source/
COPY superdb /source/superdb
COPY cli /source/cli
COPY migrations /source/migrations
RUN pip install --no-cache-dir '/source[dask,geo,web]' && rm -r /source

# Any user id can run it, so that results belong to the owner of the mounted folder.
RUN install -d -m 1777 /cache
ENV HOME=/cache SUPERDB_CACHE=/cache/superdb NUMBA_CACHE_DIR=/cache/numba
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["superdb"]
