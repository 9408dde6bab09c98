# Build with a clone of detmap as the context:
#   docker build -f Dockerfile -t ACCOUNT/IMAGE path/to/detmap
FROM python:3.12 AS build
COPY . /source
RUN python -m venv /opt/scoring && /opt/scoring/bin/pip install --no-cache-dir /source

# The source stays behind, and with it any labels that lay in the clone.
FROM python:3.12-slim
COPY --from=build /opt/scoring /opt/scoring
ENV PATH=/opt/scoring/bin:$PATH
RUN detmap --version
