FROM apache/airflow:3.4.1-python3.11

USER root
RUN install -d -o airflow -g root -m 775 /data
USER airflow

COPY --chown=airflow:root pyproject.toml README.md LICENSE /opt/loadbay/
COPY --chown=airflow:root provider /opt/loadbay/provider
RUN pip install --no-cache-dir "apache-airflow==${AIRFLOW_VERSION}" "/opt/loadbay[postgres]"

COPY docker/samples.py /opt/loadbay/docker/
COPY example_dags/partner_feed.sql /opt/loadbay/example_dags/
COPY example_dags/demo/orders.csv /opt/loadbay/example_dags/demo/
