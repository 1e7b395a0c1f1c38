# From the repository's root: docker build -f infra/Dockerfile -t berth:0.2.1 .

FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/berth && /opt/berth/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim-bookworm AS base
# For `berth run`, which starts a private Redis when it is given none.
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
# Docker gives a new volume the owner of the folder that it is first mounted on.
RUN groupadd -g 65532 berth && useradd -u 65532 -g berth -d /tmp berth && install -d -o 65532 -g 65532 /kube
COPY --from=build /opt/berth /opt/berth
ENV PATH=/opt/berth/bin:$PATH

# Compose's demo profile: a control plane with no kubelets.
FROM base AS demo
ENV XDG_CACHE_HOME=/opt/cache
RUN for name in etcd kube-apiserver kubectl; do \
        program=$(python -m berth_workers.programs $name) && ln -s "$program" /usr/local/bin/ || exit 1; \
    done
USER 65532:65532

FROM base AS berth
USER 65532:65532
ENTRYPOINT ["berth"]
