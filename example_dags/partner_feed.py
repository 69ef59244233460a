"""A partner's encrypted, zipped file from SFTP: verified, upserted, its rejects sent back, and archived."""

from airflow.sdk import DAG

from loadbay import Archive, Csv, DataLoadOperator, Pgp, Rejects

with DAG("partner_feed", schedule="*/15 * * * *", max_active_runs=1, params={"home": "/upload"}):
    DataLoadOperator(
        task_id="load",
        feed="acme.customers",
        source_conn_id="acme_sftp",
        path="{{ params.home }}/out",
        file_pattern="customers_{date:%Y%m%d}_{md5}.csv.zip.pgp",
        trigger_file="{stem}.ok",
        pgp=Pgp(conn_id="our_key"),
        file_format=Csv(encoding="cp1252", decimal=",", thousands=".", date_format="%d.%m.%Y"),
        schema=["customer_id", "name", {"name": "zip", "source": "PLZ"}, "country", "credit", "since"],
        destination_conn_id="dwh",
        destination_table="crm.customers",
        mode="upsert",
        rejects=Rejects(path="{{ params.home }}/rejects"),
        archive=Archive(completed="{{ params.home }}/done", failed="{{ params.home }}/failed"),
        retries=2,
    )
