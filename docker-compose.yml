# A playground: Airflow with Loadbay and its example DAGs. The passwords are public and the UI has no login,
# so every port is bound to localhost.
name: loadbay

services:
  airflow:
    build:
      context: .
      dockerfile: docker/Dockerfile
    command:
      - bash
      - -ec
      # The SFTP server makes its host key when it first starts, so it is read here, on the private network.
      - |
        mkdir -p ~/.ssh
        ssh-keyscan sftp > ~/.ssh/known_hosts
        python /opt/loadbay/docker/samples.py /data
        exec airflow standalone
    environment:
      AIRFLOW__CORE__LOAD_EXAMPLES: "False"
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "True"
      AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://loadbay:loadbay@postgres/airflow
      AIRFLOW_CONN_DWH: postgres://loadbay:loadbay@postgres/dwh
      AIRFLOW_CONN_SHOP: postgres://loadbay:loadbay@postgres/shop
      AIRFLOW_CONN_MONGO: mongo://loadbay:loadbay@mongo:27017/shop?authSource=admin
      AIRFLOW_CONN_ACME_SFTP: sftp://acme:loadbay@sftp
      AIRFLOW_CONN_OUR_KEY: '{"conn_type": "pgp", "extra": {"homedir": "/data/keys"}}'
    volumes:
      - ./example_dags:/opt/airflow/dags:ro
    ports:
      - 127.0.0.1:8080:8080
    depends_on:
      postgres: {condition: service_healthy}
      mongo: {condition: service_healthy}
      sftp: {condition: service_healthy}

  postgres:
    image: postgres:17
    environment: {POSTGRES_USER: loadbay, POSTGRES_PASSWORD: loadbay, POSTGRES_DB: dwh}
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    ports:
      - 127.0.0.1:5432:5432
    healthcheck:
      # Over TCP, since the server that runs the set-up listens only on its socket.
      test: pg_isready -h 127.0.0.1 -U loadbay -d dwh
      interval: 2s
      retries: 60

  mongo:
    image: mongo:8
    environment: {MONGO_INITDB_ROOT_USERNAME: loadbay, MONGO_INITDB_ROOT_PASSWORD: loadbay}
    ports:
      - 127.0.0.1:27017:27017
    healthcheck:
      test: mongosh --quiet --host mongo --eval "db.runCommand('ping')"
      interval: 5s
      retries: 60

  sftp:
    image: atmoz/sftp:debian
    command: acme:loadbay:::out,upload
    ports:
      - 127.0.0.1:2222:22
    healthcheck:
      test: ssh-keyscan 127.0.0.1
      interval: 2s
      retries: 60

configs:
  databases:
    content: |
      CREATE DATABASE airflow;
      CREATE DATABASE shop;
