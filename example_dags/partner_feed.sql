-- The PostgreSQL objects of the two partner_feed DAGs.
CREATE SCHEMA crm;
CREATE TABLE crm.countries (code char(2) PRIMARY KEY);
INSERT INTO crm.countries VALUES ('AT'), ('DE'), ('NA');

CREATE TABLE crm.customers (
    customer_id bigint PRIMARY KEY,
    name varchar(60) NOT NULL,
    zip varchar(10),
    country char(2) REFERENCES crm.countries,
    credit numeric(12, 2) CHECK (credit >= 0),
    since date,
    account_manager text
);

CREATE PROCEDURE crm.merge_customers() LANGUAGE plpgsql AS $$
BEGIN
    UPDATE crm.customers_in s SET OPTI_REJECTED_REASON = CASE
        WHEN s.customer_id IN (SELECT customer_id FROM crm.customers_in GROUP BY 1 HAVING count(*) > 1) THEN 'sent twice'
        WHEN s.credit < 0 THEN 'negative credit'
        WHEN s.country NOT IN (SELECT code FROM crm.countries) THEN 'unknown country'
    END;
    UPDATE crm.customers_in SET OPTI_REJECTED = 1 WHERE OPTI_REJECTED_REASON IS NOT NULL;

    INSERT INTO crm.customers (customer_id, name, zip, country, credit, since)
    SELECT customer_id, name, zip, country, credit, since FROM crm.customers_in WHERE OPTI_REJECTED = 0
    ON CONFLICT (customer_id) DO UPDATE
    SET (name, zip, country, credit, since) = (excluded.name, excluded.zip, excluded.country, excluded.credit, excluded.since);
END
$$;
