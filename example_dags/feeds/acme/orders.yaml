dag:
  schedule: "0 6 * * 1-5"
  timezone: Europe/Berlin
  owner: sales-data
  outlets: acme_orders

source_conn_id: acme_sftp
path: out
file_pattern: orders*.csv
schema:
  - {name: order_id, type: integer, required: true}
  - {name: zip, type: text}
  - {name: amount, type: "decimal(12,2)"}
  - {name: order_date, type: date}
destination_table: acme_orders
mode: upsert
conflict_fields: order_id
rejects: {path: out/rejects}
