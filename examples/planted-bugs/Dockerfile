FROM debian:bookworm-slim
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    chromium libatomic1 python3 python3-pytest python-is-python3 git procps \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --home-dir /home/agent --no-create-home --shell /bin/bash agent
