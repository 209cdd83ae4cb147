FROM debian:bookworm-slim

RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends ca-certificates libportaudio2 python3-venv tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 8723 --user-group --groups audio --home-dir /var/lib/osard --shell /usr/sbin/nologin osard \
    && install -d -o osard -g osard -m 700 /var/lib/osard

COPY pyproject.toml hatch_build.py README.md /usr/src/osard/
COPY osard /usr/src/osard/osard
COPY configs/osard.yaml /etc/osard/osard.yaml

# A mirror of YAMNet; by default it comes from Google.
ARG YAMNET_URL
RUN python3 -m venv /opt/osard \
    && /opt/osard/bin/pip install --quiet --no-cache-dir --prefer-binary "/usr/src/osard[streams,report]" \
    && ln -s /opt/osard/bin/osard /usr/local/bin/osard \
    && osard fetch --to /usr/local/share/osard/yamnet.tflite ${YAMNET_URL:+--url "$YAMNET_URL"} \
    && chmod -R a+rX /etc/osard

ENV STATE_DIRECTORY=/var/lib/osard
VOLUME /var/lib/osard
USER osard
HEALTHCHECK --interval=60s --timeout=20s --start-period=60s CMD ["osard", "health"]
ENTRYPOINT ["osard"]
CMD ["run", "--config", "/etc/osard/osard.yaml"]
