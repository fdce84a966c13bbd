# Serves the model that is mounted at /model. See docs/using/container.md.
FROM python:3.13-slim AS build
# Without `video` the page cannot count, and the image has no PyAV.
ARG EXTRAS=serve,video
WORKDIR /source
COPY . .
RUN python -m venv /opt/knowe && /opt/knowe/bin/pip install --no-cache-dir ".[${EXTRAS}]"

FROM python:3.13-slim
COPY --from=build /opt/knowe /opt/knowe
# Any user may write the cache, so that the container can run as the owner of the model.
RUN install -d -m 1777 /cache
ENV PATH=/opt/knowe/bin:$PATH HOME=/tmp HF_HOME=/cache/hub KNOWE_CACHE=/cache/knowe
USER 1000:1000
VOLUME /cache
EXPOSE 8000
# The first start may download the encoder.
HEALTHCHECK --start-period=10m --interval=30s --timeout=10s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["knowe"]
# On this address the server refuses to start without KNOWE_TOKEN.
CMD ["serve", "--model", "/model", "--host", "0.0.0.0"]
