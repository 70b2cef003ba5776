# The hub with its console. See "Run it in a container" in docs/hub.md.
# The base is Debian 12 or later.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssl python3 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home --home-dir /data --skel /dev/null panepal

FROM runtime AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && python3 -m venv /opt/uv \
    && /opt/uv/bin/pip install uv==0.13.15
COPY . /source
RUN UV_PROJECT_ENVIRONMENT=/opt/panepal /opt/uv/bin/uv sync --project /source \
    --python /usr/bin/python3 --frozen --no-dev --no-editable --extra a2a \
    --compile-bytecode --no-cache

FROM runtime
COPY --from=build /opt/panepal /opt/panepal
ENV PATH=/opt/panepal/bin:/usr/bin:/bin HOME=/data LANG=C.UTF-8
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8737
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
    CMD ["python", "-m", "panepal.hub.health"]
ENTRYPOINT ["panepal", "serve", "--web", "--host", "0.0.0.0"]
