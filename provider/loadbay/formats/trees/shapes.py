"""With no schema, learns the columns from every record: a name can first appear, or first repeat, in the last."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from loadbay.formats.trees.tree import Steps, too_wide
from loadbay.options.policies import Limits
from loadbay.options.schema import Field
from loadbay.records.trees.nodes import Nodes, quoted


@dataclass
class Shape:
    """What was seen at one path."""

    children: "dict[str, Shape]" = field(default_factory=dict)
    has_text: bool = False
    has_list: bool = False
    only_lists: bool = True

    def see(self, nodes: Nodes, widen: Callable[[int], None], is_top: bool = False) -> None:
        """`widen` is told of further columns, at any depth."""
        values = nodes.scalars()
        self.has_text |= bool(values.text.count())
        self.has_list |= bool(values.is_list.any())
        if not nodes.repeats and self.only_lists:
            self.only_lists = nodes.as_json().count() == values.is_list.sum()
        if self.has_list and not is_top:
            return
        if new := sum(name not in self.children for name in nodes.children):
            widen(new if self.children else new - 1)
        for name, found in nodes.children.items():
            child = self.children.setdefault(name, Shape())
            child.has_list |= nodes.repeats and bool(found.is_repeat.any())
            child.see(found.nodes, widen)

    def leaves(self, path: Steps, left_out: set[Steps]) -> Iterator[tuple[Steps, str | None]]:
        """The path and type of each column."""
        for name, child in self.children.items():
            steps = (*path, name)
            if steps in left_out:
                continue
            if child.has_list:
                yield steps, "list" if child.only_lists else "json"
                continue
            if child.has_text or not child.children:
                yield steps, None
            yield from child.leaves(steps, left_out)


class Shapes:
    """The columns of one table."""

    def __init__(self, limits: Limits) -> None:
        self._limits, self._width = limits, 1
        self._records, self._others = Shape(), Shape()

    def see(self, nodes: Nodes) -> None:
        is_record = nodes.is_structured()
        self._records.see(nodes.itself().where(is_record).nodes, self._widen, is_top=True)
        if not is_record.all():
            self._others.see(nodes.itself().where(~is_record).nodes, self._widen, is_top=True)
            self._others.has_text |= not self._others.has_list

    def _widen(self, count: int) -> None:
        self._width += count
        if self._width > self._limits.columns:
            raise too_wide(self._limits)

    @property
    def has_plain_records(self) -> bool:
        """JSON's plain values and lists count only where there are no objects: among those they are rejects."""
        return not (self._records.children or self._records.has_text)

    def fields(self, kind: type[Nodes], own_name: str, left_out: set[Steps]) -> list[Field]:
        shape = self._others if self.has_plain_records else self._records
        leaves = dict(shape.leaves((), left_out))
        short = {steps: ".".join(_step(step, kind) for step in steps) for steps in leaves}
        exact, loose = Counter(short.values()), Counter(map(kind.loose, short.values()))
        fields = []
        for steps, name in short.items():
            if exact[name] > 1 or (kind.repeats and loose[kind.loose(name)] > 1):
                name = ".".join(quoted(step) if "." in step else step for step in steps)
                name = name if '"' in name or kind.repeats else "/".join(steps)
            fields.append(Field.model_construct(name=name, type=leaves[steps]))
        if shape.has_text:
            fields.insert(0, Field.model_construct(name="." if own_name in exact else own_name))
        return fields


def _step(name: str, kind: type[Nodes]) -> str:
    if name in ("", ".", "..") or name.startswith(("./", "../")):
        return quoted(name)
    return name.removeprefix("@") if kind.repeats else name
