FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/wmelm UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /src

# The dependencies first, so that a change to the source does not fetch them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project

COPY README.md ./
COPY wmelm_core wmelm_core
COPY service service
COPY wmelm_client wmelm_client
COPY wmelm_cli wmelm_cli
RUN uv sync --frozen --no-dev --no-editable

# The kernels are compiled into the installed package, where any user can read them.
WORKDIR /
RUN /opt/wmelm/bin/python -m wmelm_core.warming


FROM python:3.11-slim
# /data is the only folder that must be writable, and the container may run under any user id.
RUN useradd --uid 10001 wmelm && install -d -m 1777 /data
COPY --from=build /opt/wmelm /opt/wmelm
# On another kind of processor, the kernels are compiled again into NUMBA_CACHE_DIR.
ENV PATH=/opt/wmelm/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    WMELM_DATA_DIR=/data \
    WMELM_HOST=0.0.0.0
USER 10001

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-c", \
    "import urllib.request as r; from service.settings import Settings; r.build_opener(r.ProxyHandler({})).open(f'http://127.0.0.1:{Settings().port}/health/ready')"]
ENTRYPOINT ["wmelm"]
CMD ["serve"]
