import pytest
from airflow.sdk.exceptions import AirflowFailException

from loadbay import FusionRegistryReaderOperator, TransientError
from tests.servers.sdmx import ENTRY, NO_RESULTS, RATES, STRUCTURE
from tests.support.sources import rows, run, types

COLUMNS = ["FREQ", "CURRENCY", "TIME_PERIOD", "OBS_VALUE", "OBS_STATUS"]


@pytest.fixture
def ask(registry, connect):
    connect("registry", registry.connection)
    return lambda **options: run(FusionRegistryReaderOperator, conn_id="registry", **{"dataflow": "RATES"} | options)


def paths(registry):
    return [path.removeprefix(ENTRY) for _, path, _ in registry.requests]


def answer_data(registry, *answer):
    registry.routes[f"{ENTRY}/data/"] = lambda request: request.answer(*answer)


def test_a_dataflow_comes_as_text_with_its_structure(ask, registry):
    output = ask()

    assert paths(registry) == ["/dataflow/all/RATES/latest?references=descendants", "/data/BANK,RATES,1.2/all"]
    assert (rows(output), types(output)) == ([(*row, None) for row in RATES], dict.fromkeys(COLUMNS, "text"))
    assert output["structure"] == {
        "dataflow": "BANK,RATES,1.2",
        "dimensions": ["FREQ", "CURRENCY"],
        "time": ["TIME_PERIOD"],
        "measures": ["OBS_VALUE"],
        "attributes": ["OBS_STATUS"],
    }


def test_filters_become_the_key_in_the_order_of_the_structure(ask, registry):
    end = "2024-01-31T00:00:00+01:00"
    output = ask(dataflow="BANK:RATES(1.2)", filters={"currency": ["CHF", "USD"]}, start_period=2024, end_period=end)

    assert paths(registry) == [
        "/dataflow/BANK/RATES/1.2?references=descendants",
        "/data/BANK,RATES,1.2/.CHF+USD?startPeriod=2024&endPeriod=2024-01-31T00%3A00%3A00%2B01%3A00",
    ]
    assert [row[3] for row in rows(output)] == ["0.9370", "1.0905", "1.0824"]


def test_an_empty_answer_is_no_rows(ask, registry):
    not_found = ask(filters={"CURRENCY": "NOK"})
    answer_data(registry, 200, NO_RESULTS)

    for output in (not_found, ask()):
        assert (output["rows"], list(types(output))) == (0, COLUMNS)


def test_the_structure_alone(ask, registry):
    assert list(types(ask(structure_only=True))) == COLUMNS
    assert len(registry.requests) == 1


def test_inference_asks_once(ask, registry):
    assert types(ask(schema="infer", null_values="NaN"))["OBS_VALUE"] == "decimal(38,4)"
    assert len(registry.requests) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dataflow": "OTHER"}, "no dataflow all,OTHER,latest"),
        ({"entry_point": "rest"}, "no dataflow"),
        ({"dataflow": "../x"}, "write it as"),
        ({"filters": {"CURENCY": "USD"}}, "Did you mean 'CURRENCY'"),
        ({"filters": {"CURRENCY": "usd"}}, "no code 'usd'"),
        ({"filters": {"FREQ": "M/../x?y"}}, "give one code"),
        ({"filters": {"FREQ": []}}, "give one code"),
        ({"filters": {"TIME_PERIOD": "2024"}}, "start_period"),
        ({"start_period": "01.02.2024"}, "write a period"),
    ],
)
def test_a_wrong_question_is_not_an_empty_answer(ask, options, message):
    with pytest.raises(AirflowFailException, match=message):
        ask(**options)


def test_a_wrong_password_fails_without_showing_it(ask, registry, connect):
    connect("registry", registry.connection | {"password": "wrong-s3cret"})

    with pytest.raises(AirflowFailException, match="401") as error:
        ask()
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [((503,), TransientError), *(((status,), AirflowFailException) for status in (400, 403, 413, 501))]
    + [((200, body), AirflowFailException) for body in (b"<html>Log in</html>", b"", STRUCTURE.encode())],
)
def test_only_an_unavailable_service_is_retried(ask, registry, monkeypatch, answer, outcome):
    monkeypatch.setattr("loadbay.files.remote.PAUSES", ())
    answer_data(registry, *answer)

    with pytest.raises(outcome):
        ask()


def test_the_ecbs_own_messages(ask, registry, public_files):
    folder = public_files / "sdmx/pandasdmx/ECB_EXR/1"
    flow = '<str:Dataflows><str:Dataflow agencyID="ECB" id="EXR" version="1.0"><str:Structure>'
    flow += '<Ref agencyID="ECB" id="ECB_EXR1" version="1.0"/></str:Structure></str:Dataflow></str:Dataflows>'
    structure = (folder / "structure.xml").read_text().replace("<str:DataStructures>", f"{flow}<str:DataStructures>")
    data = (folder / "M.USD.EUR.SP00.A.xml").read_bytes()
    registry.routes[f"{ENTRY}/dataflow/ECB/EXR/latest"] = lambda request: request.answer(200, structure.encode())
    answer_data(registry, 200, data)

    output = ask(dataflow="ECB,EXR", filters={"EXR_SUFFIX": "A", "FREQ": "M", "CURRENCY": "USD"})

    assert paths(registry)[1] == "/data/ECB,EXR,1.0/M.USD...A"
    assert output["rows"] == data.count(b"ObsValue ") > 100
    assert {row[:5] for row in rows(output)} == {("M", "USD", "EUR", "SP00", "A")}
