"""The example that loads a bank file, and flat-file output, in one real run each."""

import json


def entry(code, account, cents, name, trace):
    return f"6{code}000000019{account:<17}{cents:010}{'':15}{name:<22}  0{trace:015}"


def bank_file(debits):
    records = [
        f"101 000000019 0000000272503140900A094101{'Example Bank':<23}Example Shop",
        f"5200{'Example Shop':<16}{'':67}0000007",
        entry(27, "0012", 125_050, "Ada Alder", 1),
        f"705{'Invoice 88':<80}00010000001",
        entry(22, "", 999, "Bo Birch", 2),
        f"705{'Refund':<80}00010000002",
        entry(22, "0034", 1, "Cy Cedar", 3),
        "8200",
        f"9{1:06}{1:06}{5:08}{3:010}{debits:012}{1000:012}",
        "9" * 94,
    ]
    return "".join(f"{record:<94}\r\n" for record in records)


def test_the_example_loads_a_file_whose_totals_hold_and_fails_one_whose_do_not(airflow, sqlite_bay):
    bay = sqlite_bay
    for name, debits in (("a", 125_050), ("b", 125_051)):
        bay.put(
            f"{name}.ach",
            bank_file(debits).replace("Ada", f"Ad{name}").replace("Cy ", f"C{name} ").replace("88", f"8{name}"),
        )
        bay.put(f"{name}.ok", "")
    airflow.connect("dwh", {"conn_type": "sqlite", "host": str(bay.db.path)})
    airflow.add("bank_file.py")

    run = airflow.test("bank_file", "--conf", json.dumps({"folder": str(bay.inbox)}))

    assert run.states == {"load": "failed"}, run.log
    assert "the sum of 'amount' of entries where code matches .[5-9] is less than the footer states" in run.log
    assert bay.rows("trace, batch, company, account, amount, created", "ach_entries") == [
        ("000000000000001", 7, "Example Shop", "0012", "1250.50", "2025-03-14"),
        ("000000000000003", 7, "Example Shop", "0034", "0.01", "2025-03-14"),
    ]
    assert bay.rows("trace, information", "ach_addenda") == [("000000000000001", "Invoice 8a")]


def test_flat_file_output_takes_a_readers_output(airflow, tmp_path):
    (tmp_path / "in.csv").write_text("id,name\n1,Ada\n2,{{ ds }}\n")
    airflow.add(f"""
        from airflow.sdk import DAG
        from loadbay import CsvReaderOperator, Fixed, FlatFileOutputOperator

        with DAG("export", params={{"folder": {str(tmp_path)!r}}}):
            read = CsvReaderOperator(task_id="read", path="{{{{ params.folder }}}}/in.csv", settle_seconds=0)
            FlatFileOutputOperator(
                task_id="write", records=read.output, path="{{{{ params.folder }}}}/out.dat",
                file_format=Fixed(), schema="id;3;integer|name;9", split={{"count": 1}},
            )
        """)

    run = airflow.test("export")

    assert run.succeeded, run.log
    assert [path.read_text() for path in sorted(tmp_path.glob("out*"))] == ["  1Ada      \n", "  2{{ ds }} \n"]
    assert (run.xcom["write"]["rows"], run.xcom["write"]["file_count"]) == (2, 2)
