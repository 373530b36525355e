FROM python:3.14-slim

WORKDIR /src
COPY requirements.txt requirements-dev.txt ./
RUN python -m venv /opt/postbay && /opt/postbay/bin/pip install --no-cache-dir -r requirements.txt
RUN /opt/postbay/bin/pip install --no-cache-dir -c requirements-dev.txt asyncpg obstore
COPY pyproject.toml README.md LICENSE ./
COPY postbay ./postbay
RUN /opt/postbay/bin/pip install --no-cache-dir --no-deps . && install -d -o 10025 -g 10025 -m 700 /var/lib/postbay
COPY deploy/docker.toml /opt/postbay/config.toml

ENV PATH=/opt/postbay/bin:$PATH POSTBAY_CONFIG=/opt/postbay/config.toml
USER 10025:10025
WORKDIR /var/lib/postbay
VOLUME /var/lib/postbay
EXPOSE 25 8025
HEALTHCHECK --interval=30s --timeout=15s CMD ["postbay", "ready"]
CMD ["postbay", "serve"]
