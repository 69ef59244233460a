"""Reads a table's definition from PostgreSQL's catalog."""

from loadbay.destinations.base import Destination
from loadbay.destinations.table import Check, Column, Element, ForeignKey, Table, split_name
from loadbay.options.errors import OptionError
from loadbay.options.types import NUL, Type

MAX_NAME_BYTES = 63
TEXT_TYPES = ("text", "varchar", "bpchar", "citext")
_TYPES = {
    "int2": Type("integer", bits=16),
    "int4": Type("integer", bits=32),
    "int8": Type("integer"),
    "float4": Type("float", bits=32),
    "float8": Type("float"),
    "bool": Type("boolean"),
    "date": Type("date"),
    "bytea": Type("binary"),
    "uuid": Type("uuid"),
    "json": Type("json"),
    "jsonb": Type("json", unique_keys=True),
    "money": Type("decimal", precision=19, scale=2),
    # Both cut longer text without a word.
    "char": Type("text", length=1, altered=r"[^\x01-\x7f]"),
    "name": Type("text", length=MAX_NAME_BYTES, altered=r"\x00"),
}

_RELATION = """
SELECT c.oid, n.nspname, c.relname,
       c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,
       c.relhasrules OR c.relkind NOT IN ('r', 'p')
         OR EXISTS (SELECT FROM pg_trigger WHERE tgtype & 3 = 3 AND tgenabled <> 'D'
                    AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
       c.relhastriggers OR c.relhasrules OR c.relkind <> 'r'
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))
"""
_COLUMNS = """
WITH RECURSIVE resolved AS (
    SELECT attnum, attname, atttypid AS type, atttypmod AS size, attnotnull AS required,
           atthasdef OR attidentity <> '' AS has_default, attgenerated <> '' AS computed
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT attnum, attname, typbasetype, typtypmod, required OR typnotnull,
           has_default OR typdefault IS NOT NULL, computed
    FROM resolved JOIN pg_type t ON t.oid = type AND typtype = 'd'
)
SELECT attname, typname, size, format_type(type, -1), required, has_default, computed,
       CASE WHEN typtype = 'e' THEN ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type) END
FROM resolved JOIN pg_type t ON t.oid = type AND typtype <> 'd' ORDER BY attnum
"""
# Down through domains, arrays, ranges and multiranges, which older servers lack.
_ELEMENTS = """
WITH RECURSIVE inside AS (
    SELECT attname, atttypid AS type, atttypmod AS size, false AS is_element
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
  UNION ALL
    SELECT attname, next.type, greatest(size, typtypmod), is_element OR typtype <> 'd'
    FROM inside JOIN pg_type t ON t.oid = inside.type, LATERAL (SELECT CASE
        WHEN typtype = 'd' THEN typbasetype
        WHEN typcategory = 'A' THEN typelem
        WHEN typtype IN ('r', 'm') THEN
            (SELECT rngsubtype FROM pg_range r WHERE t.oid IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid))
    END AS type) next WHERE next.type IS NOT NULL
)
SELECT attname, typname, size FROM inside JOIN pg_type t ON t.oid = type
WHERE typname = 'timetz' OR is_element AND typtype = 'b' AND typname IN
    ('date', 'time', 'timestamp', 'timestamptz', 'float4', 'float8', 'numeric', 'money', 'char', 'name')
"""
_NAMES = """ARRAY(SELECT attname::text FROM unnest({keys}) WITH ORDINALITY k(n, at)
    JOIN pg_attribute ON attrelid = {table} AND attnum = n ORDER BY at)"""
_SQL_NAME = """(SELECT ARRAY[nspname, relname]::text[]
    FROM pg_class r JOIN pg_namespace n ON n.oid = relnamespace WHERE r.oid = {})"""
# A stage has no column's own collation, and a query does not see the parent rows that a policy hides.
_CAN_SCREEN = """NOT EXISTS (SELECT FROM pg_class WHERE oid = confrelid AND relrowsecurity)
    AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum = ANY (conkey) AND contype = 'c'
                    AND attcollation NOT IN (0, 100))"""
_CONSTRAINTS = f"""
SELECT CASE WHEN conrelid = $1 AND {_CAN_SCREEN} THEN contype::text END, conname,
       {_NAMES.format(keys="conkey", table="conrelid")},
       pg_get_expr(conbin, conrelid), {_SQL_NAME.format("confrelid")},
       {_NAMES.format(keys="confkey", table="confrelid")},
       CASE WHEN confrelid = $1 AND confdeltype IN ('c', 'n', 'd') THEN {_SQL_NAME.format("conrelid")} END
FROM pg_constraint WHERE (conrelid = $1 OR confrelid = $1) AND contype IN ('c', 'f') AND conparentid = 0
ORDER BY conname
"""
_UNIQUE = f"""
SELECT relname, indisprimary, {_NAMES.format(keys="(indkey::int2[])[:indnkeyatts - 1]", table="indrelid")}
FROM pg_index JOIN pg_class c ON c.oid = indexrelid
WHERE indrelid = $1 AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
"""


def spellings(db: Destination, name: str) -> list[str]:
    """A user's name in SQL: as it is written, then as PostgreSQL folds it."""
    parts = [part for part in split_name(name) if part]
    check_names(parts)
    exact = ".".join(map(db.quote, parts))
    return [exact, exact if '"' in name else exact.lower()]


def check_names(names: list[str]) -> None:
    if long := next((name for name in names if len(name.encode()) > MAX_NAME_BYTES), None):
        raise OptionError(f"PostgreSQL would cut the name {long!r} to {MAX_NAME_BYTES} bytes. Choose a shorter one.")


def describe(db: Destination, name: str) -> Table:
    found = db.query(_RELATION, spellings(db, name))
    if not found:
        schema, table_name = split_name(name)
        return _named(db, schema or db.query("SELECT current_schema()")[0][0] or "public", table_name)
    oid, schema, table_name, *traits = found[0]
    table = _named(db, schema, table_name)
    table.takes_bulk, table.rewrites_rows, table.may_defer = traits
    elements = {column: _element(base, size) for column, base, size in db.query(_ELEMENTS, [oid])}
    for column, base, size, native, required, has_default, computed, labels in db.query(_COLUMNS, [oid]):
        type_ = _type(base, size) if labels is None else Type("text", labels=tuple(labels))
        table.columns.append(
            Column(column, type_, not required, has_default, computed, native, element=elements.get(column))
        )
    # COPY would read money by the server's locale.
    table.takes_bulk &= not any(column.element or column.native == "money" for column in table.columns)
    for kind, constraint, columns, condition, parent, parent_columns, child in db.query(_CONSTRAINTS, [oid]):
        if kind == "c":
            table.checks.append(Check(constraint, condition, columns))
        if kind == "f":
            table.foreign_keys.append(ForeignKey(constraint, columns, _named(db, *parent).sql, parent_columns))
        if child:
            table.cascades_to.append(_named(db, *child).sql)
    for index, is_primary, columns in db.query(_UNIQUE, [oid]):
        table.unique[index] = columns
        if is_primary:
            table.primary_key = columns
    return table


def _named(db: Destination, schema: str, name: str) -> Table:
    parts = [db.quote(part) if "." in part or '"' in part else part for part in (schema, name)]
    return Table(".".join(parts), f"{db.quote(schema)}.{db.quote(name)}")


def _type(base: str, size: int) -> Type:
    if base in _TYPES:
        return _TYPES[base]
    if base == "numeric":
        if size < 0:
            return Type("decimal")
        precision, scale = (size - 4) >> 16, (((size - 4) & 0x7FF) ^ 1024) - 1024
        if scale < 0:
            return Type("decimal", precision=precision - scale, scale=0, altered=f"[1-9][0-9]{{0,{-scale - 1}}}\\z")
        return Type("decimal", precision=max(precision, scale), scale=scale)
    if base in ("time", "timestamp", "timestamptz"):
        return Type(Type.parse(base).kind, fraction=6 if size < 0 else size)
    if base in ("interval", "_interval"):
        return Type("text", altered=rf"{NUL}|\.[0-9]{{{min(size & 0xFFFF, 6)}}}[0-9]*[1-9]|[0-9][eE]-")
    if base in ("_varchar", "_bpchar") and size > 0:  # Spaces past the length are cut without a word.
        return Type("text", altered=rf'{NUL}|[{{,]\s*"[^"]{{{size - 4},}} "')
    return Type("text", length=size - 4 if base in TEXT_TYPES and size > 0 else None, altered=NUL)


def _element(base: str, size: int) -> Element:
    return Element(_type("timestamptz", size), is_clock=True) if base == "timetz" else Element(_type(base, size))
