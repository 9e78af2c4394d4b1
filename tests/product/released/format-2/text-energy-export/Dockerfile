# Serves this export. In this folder, with CHECKOUT the folder of grod's source:
#   docker build --build-context grod=CHECKOUT -t classifier .
#   docker run -p 8000:8000 classifier
FROM python:3.11-slim

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir -r /tmp/requirements.txt

COPY --from=grod pyproject.toml README.md LICENSE /tmp/grod/
COPY --from=grod src /tmp/grod/src
RUN pip install --no-cache-dir --no-deps /tmp/grod

COPY --chown=nobody . /models/export
USER nobody
EXPOSE 8000
CMD ["grod", "serve", "/models/export", "--host", "0.0.0.0"]
