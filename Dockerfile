FROM python:3.11-slim AS build
RUN python -m venv /opt/berth
COPY requirements/base.txt /tmp/
RUN /opt/berth/bin/pip install --no-cache-dir -r /tmp/base.txt
COPY . /source
RUN /opt/berth/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim
COPY --from=build /opt/berth /opt/berth
RUN useradd --uid 10001 --home-dir /var/lib/berth --create-home berth
ENV PATH=/opt/berth/bin:$PATH BERTH_HOME=/var/lib/berth PYTHONUNBUFFERED=1
USER 10001
WORKDIR /var/lib/berth
VOLUME /var/lib/berth
EXPOSE 8000
CMD ["sh", "-c", "berth migrate && exec berth serve --host 0.0.0.0"]
