"""What all operators share: arguments that come from option models, and failing and stopping properly."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import NoneType
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args
from urllib.parse import urlsplit

from airflow.sdk import BaseOperator, Context
from airflow.sdk.bases.operator import BaseOperatorMeta
from airflow.sdk.exceptions import AirflowFailException

from loadbay.operators.stopping import TaskStopped, cancelling_on_signal
from loadbay.options.base import Options, plain
from loadbay.options.errors import OptionError, PermanentError, TransientError
from loadbay.read.progress import Progress
from loadbay.ui.links import TASK_COLOR, LoadbayLink

if TYPE_CHECKING:
    from loadbay.ui.status import Status

M = TypeVar("M", bound=Options)
_UNSET = object()
_ATTRIBUTES = {"dry_run": "is_dry_run"}
"""Options whose names BaseOperator has taken."""


class TakesOptions(BaseOperatorMeta):
    """Gives an operator an argument and a template field for each option of its `models`, less those in `without`."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **kwargs: Any) -> Any:
        if models := namespace.get("models"):
            fields = {
                n: f for model in models for n, f in model.model_fields.items() if n not in namespace.get("without", ())
            }
            namespace["option_names"] = tuple(fields)
            namespace["template_fields"] = (
                *(_ATTRIBUTES.get(n, n) for n in fields),
                *namespace.get("template_fields", ()),
            )
            required = [name for name, field in fields.items() if field.is_required()]
            namespace["__init__"] = _constructor(fields, required, namespace.get("__init__"), lambda: created)
        created = super().__new__(cls, name, bases, namespace, **kwargs)  # type: ignore[no-untyped-call]
        return created


def _constructor(
    names: Iterable[str], required: list[str], own: Callable[..., None] | None, owner: Callable[[], Any]
) -> Callable[..., None]:
    def __init__(self: Any, **kwargs: Any) -> None:
        options = {name: plain(kwargs.pop(name, _UNSET)) for name in names}
        (own or super(owner(), self).__init__.__func__)(self, **kwargs)
        self.given_options = [name for name, value in options.items() if value is not _UNSET]
        for model in owner().models:
            model.check_names({name: options[name] for name in self.given_options if name in model.model_fields})
        for name, value in options.items():
            setattr(self, _ATTRIBUTES.get(name, name), None if value is _UNSET else value)

    # Airflow reads the signature for default_args, partial() and expand().
    parameter = inspect.Parameter
    extra = [p for p in inspect.signature(own).parameters.values() if p.kind is p.KEYWORD_ONLY] if own else []
    options = [parameter(n, parameter.KEYWORD_ONLY, default=parameter.empty if n in required else None) for n in names]
    parameters = [
        parameter("self", parameter.POSITIONAL_ONLY),
        *options,
        *extra,
        parameter("kwargs", parameter.VAR_KEYWORD),
    ]
    __init__.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return __init__


class OptionsMixin(metaclass=TakesOptions):
    """Goes after the Airflow class among an operator's bases, or Airflow wraps that class's constructor twice."""

    models: ClassVar[tuple[type[Options], ...]] = ()
    without: ClassVar[tuple[str, ...]] = ()
    given_options: list[str]

    def build(self, model: type[M], **fixed: Any) -> M:
        """One of the models, from the rendered arguments."""
        values = {n: getattr(self, _ATTRIBUTES.get(n, n)) for n in self.given_options if n in model.model_fields}
        # None stands for "not given", except where the model gives it a meaning of its own.
        given = {
            n: v for n, v in values.items() if v is not None or NoneType in get_args(model.model_fields[n].annotation)
        }
        return model.parse(given | fixed)


class LoadbayOperator(BaseOperator, OptionsMixin):
    ui_color = TASK_COLOR
    operator_extra_links = (LoadbayLink(),)
    runs_own_code = False
    """It calls the DAG author's function, whose errors they need to read."""
    _progress: Progress | None = None
    """Set while a signal may stop the work."""

    def execute(self, context: Context) -> Any:
        from loadbay.operators.monitor import Monitor

        monitor = Monitor(context, self.log)
        self.introduce(monitor.status)
        with airflow_errors(), self._discreet(), monitor.reporting(), self._stoppable(monitor.progress):
            result = self.work(context)
            if isinstance(result, dict) and "files" in result:
                monitor.progress.outcome = lambda: result
            return result

    def introduce(self, status: "Status") -> None:
        """Fill in what the UI shows even if the work cannot start."""

    def work(self, context: Context) -> Any:
        raise NotImplementedError

    @contextmanager
    def watching(self, context: Context) -> Iterator[Progress]:
        """The progress that the log and the UI show."""
        yield self._progress or Progress()

    def on_kill(self) -> None:
        # A task whose on_kill returns runs on to its end, and succeeds. A second signal leaves the rollback alone.
        if self._progress:
            self._progress = None
            raise TaskStopped("The task was stopped, and rolls back.")

    @contextmanager
    def _discreet(self) -> Iterator[None]:
        """Keep the type and the traceback of an error that we did not foresee, and drop its words."""
        try:
            yield
        except BaseException as error:
            package = type(error).__module__.partition(".")[0]
            is_fault = isinstance(error, Exception) or package == "pyo3_runtime"  # A panic in polars.
            if not is_fault or package in ("loadbay", "airflow") or self.runs_own_code:
                raise
            words = f"Unexpected {type(error).__name__}. Its message is left out, since it can hold row values."
            unexpected = RuntimeError(f"{words} `loadbay load --dry-run` or `loadbay read` shows it.")
            error.args = ()
            raise _alone(unexpected, error).with_traceback(error.__traceback__) from None

    @contextmanager
    def _stoppable(self, progress: Progress) -> Iterator[None]:
        with cancelling_on_signal(lambda: progress.cancel()):
            self._progress = progress
            try:
                yield
            finally:
                self._progress = None


def refuse_password(conn_id: str) -> None:
    """A URL may stand in for a connection's id."""
    if urlsplit(conn_id).password:
        raise OptionError("A password in a DAG is stored and shown. Put it in a connection, and give its id.")


@contextmanager
def airflow_errors() -> Iterator[None]:
    """Fail without retries where they cannot help. The causes are dropped, since a driver's words can hold values."""
    try:
        yield
    except PermanentError as error:
        raise _alone(AirflowFailException(str(error)), error) from None
    except TransientError as error:
        raise _alone(TransientError(str(error)), error) from None


def _alone(outgoing: Exception, error: BaseException) -> Exception:
    error.__context__ = error.__cause__ = None
    return outgoing
