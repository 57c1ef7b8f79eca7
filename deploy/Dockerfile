# From the top of the repository:
#   docker build -f deploy/Dockerfile --target gateway -t wingice:0.3.0 .
#   docker build -f deploy/Dockerfile --target segmentation -t wingice-segmentation:0.3.0 .
# `make check-images` runs these stages without Docker.
ARG BASE=python:3.14.8-slim-trixie

FROM ${BASE} AS wheel
RUN pip install --no-cache-dir --target /build uv==0.14.1
COPY . /source
RUN /build/bin/uv build --no-cache --wheel --out-dir /build/dist /source

# The gateway and the severity service. With no backend URL, it is the whole embedded server.
FROM ${BASE} AS gateway
ENV HF_HOME=/opt/wingice/cache/huggingface WINGICE_CACHE_DIR=/opt/wingice/cache
COPY deploy/constraints.txt /opt/wingice/
# Bytecode is compiled here because the file system is read-only at run time.
RUN --mount=from=wheel,source=/build,target=/build --mount=type=cache,target=/root/.cache/uv \
    /build/bin/uv pip install --system --link-mode=copy --compile-bytecode \
        --constraints /opt/wingice/constraints.txt "$(echo /build/dist/*.whl)[cluster,tracing]"
RUN useradd --uid 10001 --create-home wingice && install -d -o wingice /opt/wingice/cache
USER 10001
# The first image downloads the encoder and builds its graph, so a running container needs no network.
RUN wingice segment --sample --json > /dev/null
ENV HF_HUB_OFFLINE=1
EXPOSE 8000 50051
ENTRYPOINT ["wingice"]
CMD ["serve", "--host=0.0.0.0"]

# TorchServe, for a CPU or a GPU. TORCH_BACKEND=cpu takes torch from PyTorch's CPU index, which saves gigabytes.
FROM gateway AS segmentation
ARG TORCH_BACKEND=
USER 0
RUN apt-get update && apt-get install -y --no-install-recommends openjdk-21-jre-headless \
    && rm -rf /var/lib/apt/lists/*
RUN --mount=from=wheel,source=/build,target=/build --mount=type=cache,target=/root/.cache/uv \
    /build/bin/uv pip install --system --link-mode=copy --compile-bytecode \
        ${TORCH_BACKEND:+--torch-backend "$TORCH_BACKEND"} \
        --constraints /opt/wingice/constraints.txt "$(echo /build/dist/*.whl)[torchserve]"
USER 10001
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 8080 8081
CMD ["service", "segmentation", "--host=0.0.0.0", "--readiness-port=8081"]
