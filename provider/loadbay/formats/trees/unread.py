"""Finds the names, at any depth of a table's records, that no source reads."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from loadbay.records.trees.nodes import Nodes


@dataclass
class Ways:
    """Where the sources lead from one place in the records."""

    sources: list[tuple[str, bool]]
    """The rest of each source, empty where it ends here, and whether it takes all that lies at its end."""
    _further: "dict[str, Ways]" = field(default_factory=dict)

    def unread(self, nodes: Nodes) -> Iterator[tuple[str, ...]]:
        """Each path by its first step that no source follows. The empty one stands for these nodes' own values."""
        ends = [takes_all for rest, takes_all in self.sources if not rest]
        is_leaf = 0 < len(ends) == len(self.sources)
        if any(ends) or (is_leaf and not nodes.repeats):
            return
        nodes = nodes.spread().nodes
        if not ends and nodes.has_text():
            yield ()
        for name, found in nodes.children.items():
            if ways := self._through(name, type(nodes)):
                yield from ((name, *steps) for steps in ways.unread(found.nodes))
            elif not is_leaf or name.startswith("@"):  # Elements in a plain field are part of its text, or a reject.
                yield (name,)

    def _through(self, name: str, kind: type[Nodes]) -> "Ways | None":
        if name not in self._further:
            rests = [(rest, takes_all) for source, takes_all in self.sources for rest in kind.after(name, source)]
            if not rests:
                return None
            self._further[name] = Ways(rests)
        return self._further[name]
