# Serves this export. In this folder, with CHECKOUT the folder of grod's source:
#   docker build --build-context grod=CHECKOUT -t classifier .
#   docker run -p 8000:8000 classifier
# It runs update and review too. Mount the export's parent, so that the change outlives the run:
#   docker run -u "$(id -u)" -v PARENT:/work -w /work classifier grod update EXPORT rows.csv
FROM python:3.11-slim

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir --no-compile -r /tmp/requirements.txt

COPY --from=grod pyproject.toml README.md LICENSE /tmp/grod/
COPY --from=grod src /tmp/grod/src
RUN pip install --no-cache-dir --no-deps /tmp/grod
# Compile only what a server and an update import, so that they start quickly.
RUN python -c "import grod.cli, grod.serving.server, grod.operations, grod.graph.votes, \
grod.ridge, onnxruntime, scipy.optimize"

# The user nobody, by number, which Kubernetes' runAsNonRoot needs. An update writes beside
# the export, so its parent is that user's too.
RUN install -d -o 65534 -g 65534 /models
COPY --chown=65534:65534 . /models/export
USER 65534:65534
EXPOSE 8000
CMD ["grod", "serve", "/models/export", "--host", "0.0.0.0"]
