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


FROM python:3.11-slim
RUN useradd --uid 10001 --create-home wmelm \
    && install -d -o wmelm -g wmelm /data /var/cache/wmelm
COPY --from=build /opt/wmelm /opt/wmelm
ENV PATH=/opt/wmelm/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/wmelm \
    WMELM_DATA_DIR=/data \
    WMELM_HOST=0.0.0.0
USER 10001
WORKDIR /home/wmelm

# Kernels are compiled for this processor. On another kind they compile again at the first start.
RUN python -m wmelm_core.warming

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-c", \
    "import os, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(f'http://127.0.0.1:{os.getenv(\"WMELM_PORT\", 8000)}/health/ready')"]
ENTRYPOINT ["wmelm"]
CMD ["serve"]
