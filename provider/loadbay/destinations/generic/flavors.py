"""What engines spell differently, beyond the quoting and types that SQLAlchemy knows."""

from collections.abc import Callable
from dataclasses import dataclass, field

_MERGE = "MERGE INTO {table} t USING {stage} s ON ({match}) WHEN MATCHED"


@dataclass(frozen=True)
class Flavor:
    """The defaults are standard SQL, and assume the least of an engine."""

    commits_ddl: bool = True
    begin: str = ""
    savepoint: str = "SAVEPOINT {}"
    release: str = "RELEASE SAVEPOINT {}"
    rollback_to: str = "ROLLBACK TO SAVEPOINT {}"
    stage: str = "CREATE TABLE {} {}"
    stage_prefix: str = ""
    stage_text: str = ""
    """What follows the type of a text column in a stage."""
    insert: str = "INSERT INTO {table} ({columns}) {rows}"
    update: str = f"{_MERGE} AND {{condition}} THEN UPDATE SET {{assignments}}"
    any_row: str = "SELECT 1 FROM {} FETCH FIRST 1 ROWS ONLY"
    exact_text: str = "{}"
    """Text that equals only the same characters."""
    call: str = "CALL {}()"
    lock: str = ""
    """It is given a number. Without it, a row in a table is the lock."""
    analyze: str = ""
    check_deferred: tuple[str, ...] = ()
    fold: Callable[[str], str] = str.upper
    most_parameters: int = 0
    """In one INSERT of many rows. 0: the driver gets the rows one by one, and may batch them."""
    types: dict[str, str] = field(default_factory=dict)
    """By kind, where SQLAlchemy's choice would lose something."""
    casts: dict[str, str] = field(
        default_factory=lambda: {
            "date": "CAST({} AS date)",
            "time": "CAST({} AS time(6))",
            "timestamp": "CAST({} AS timestamp(6))",
            "timestamptz": "CAST({} AS timestamp(6) with time zone)",
        }
    )
    """By kind, how to read a bound ISO text. Drivers drop fractions and zones from Python's own types."""
    true_is_one: bool = False
    session: tuple[str, ...] = ()


STANDARD = Flavor()
FLAVORS = {
    "postgresql": Flavor(
        commits_ddl=False,
        stage="CREATE TEMPORARY TABLE {} {}",
        insert="INSERT INTO {table} ({columns}) OVERRIDING SYSTEM VALUE {rows}",
        exact_text="CAST({} AS text)",
        lock="SELECT pg_advisory_xact_lock({})",
        analyze="ANALYZE {}",
        check_deferred=("SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"),
        fold=str.lower,
        most_parameters=2000,
        types={"decimal": "numeric"},
    ),
    "mssql": Flavor(
        commits_ddl=False,
        # A savepoint needs an open transaction, and the drivers open one at the first statement that reads a table.
        begin="SELECT TOP 1 1 FROM sys.objects",
        savepoint="SAVE TRANSACTION {}",
        release="",
        rollback_to="ROLLBACK TRANSACTION {}",
        stage_prefix="#",
        stage_text=" COLLATE DATABASE_DEFAULT",
        update=f"{_MERGE} AND {{condition}} THEN UPDATE SET {{assignments}};",
        any_row="SELECT TOP 1 1 FROM {}",
        exact_text="CAST(CAST({} AS nvarchar(max)) AS varbinary(max))",
        call="EXEC {}",
        lock="DECLARE @got int; EXEC @got = sp_getapplock 'loadbay {}', 'Exclusive', 'Transaction', -1; "
        "IF @got < 0 THROW 51205, 'deadlock while waiting for a lock', 1",
        fold=str,
        most_parameters=1000,
        types={
            "text": "nvarchar(max)",
            "time": "time(6)",
            "timestamp": "datetime2(6)",
            "timestamptz": "datetimeoffset(6)",
            "binary": "varbinary(max)",
            "date": "date",
        },
        casts={
            "date": "CAST({} AS date)",
            "time": "CAST({} AS time(6))",
            "timestamp": "CAST({} AS datetime2(6))",
            "timestamptz": "CAST({} AS datetimeoffset(6))",
            "binary": "CAST({} AS varbinary(max))",
        },
        true_is_one=True,
        session=("SET XACT_ABORT OFF", "SET NOCOUNT OFF", "SET ANSI_WARNINGS ON"),
    ),
    "oracle": Flavor(
        release="",
        stage="CREATE GLOBAL TEMPORARY TABLE {} {} ON COMMIT DELETE ROWS",
        update=f"{_MERGE} THEN UPDATE SET {{assignments}} WHERE {{condition}}",
        call="BEGIN {}; END;",
        check_deferred=("SET CONSTRAINTS ALL IMMEDIATE", "SET CONSTRAINTS ALL DEFERRED"),
        types={
            "text": "VARCHAR2(4000 CHAR)",
            "decimal": "NUMBER",
            "float": "BINARY_DOUBLE",
            "boolean": "NUMBER(1)",
            "time": "VARCHAR2(15)",
            "timestamp": "TIMESTAMP(6)",
            "timestamptz": "TIMESTAMP(6) WITH TIME ZONE",
        },
        casts={
            "date": "TO_DATE({}, 'YYYY-MM-DD')",
            "timestamp": "TO_TIMESTAMP({}, 'YYYY-MM-DD HH24:MI:SS.FF6')",
            "timestamptz": "TO_TIMESTAMP_TZ({}, 'YYYY-MM-DD HH24:MI:SS.FF6TZH:TZM')",
        },
        true_is_one=True,
    ),
}
