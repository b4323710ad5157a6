"""Reading format 1, the pickles of coassoc 0.1.0.

They hold each object's attributes under its class's path at the time. An inner class is read as a
stand-in, which the public object that holds it then turns into a tagged part. None of the modules
in `_PARTS` and `_PUBLIC` may exist again, or the pickles would find those instead.
"""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable
from functools import cached_property, partial
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from operator import attrgetter
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from coassoc.storage.parts import built


def _part(tag: str, /, **fields: Any) -> Any:
    return built(tag, fields)


def _public(name: str) -> Any:
    """Asking for a public name loads the whole library, and with it every tag."""
    return attrgetter(name)(import_module("coassoc"))


class _OfVertices(NamedTuple):
    finder: Any
    labels: Any


def _hypergraph(table: Any, offsets: Any, counts: Any) -> Any:
    return _part("hypergraph", codes=_part("codes", table=table, offsets=offsets), counts=counts)


def _finder(_indexes: Any, **fields: Any) -> Any:
    return _part("vertex-finder", **fields)


def _on_reduction(tag: str, view: Any, **fields: Any) -> Any:
    return _part(tag, reduction=view, **fields)


def _members(parts: dict[str, Any]) -> Any:
    groups, finder = [], None
    for description, part in parts.items():
        if isinstance(part, _OfVertices):
            finder, way = part.finder, {"vertex_labels": part.labels}
        else:
            way = {"labeller": part}
        groups.append(_part("member-group", description=description, **way))
    return _part("members", groups=groups, finder=finder)


_PARTS: dict[str, tuple[Callable[..., Any], str]] = {
    "hypergraph._on_cpu": (_hypergraph, "table offsets counts"),
    "numerics.points.Frame": (partial(_part, "frame"), "origin scale columns"),
    "numerics.projection.Projection": (partial(_part, "projection"), "matrix shift deviations"),
    "numerics.hidden_layer.HiddenLayer": (partial(_part, "hidden-layer"), "weights biases"),
    "numerics.tree.Merges": (partial(_part, "merges"), "first second levels"),
    "consensus.result.Linked": (partial(_part, "linked"), "merges places"),
    "members.workspace.View": (partial(_part, "reduction"), "frame projection"),
    "members.views.Views": (partial(_part, "views"), "plain scaled by_direction"),
    "members.pcluster.PClusters": (partial(_part, "pclusters"), "columns seeds delta"),
    "members.uspec._Member": (
        partial(_part, "uspec-member"),
        "representatives width projection centres",
    ),
    "members.assembly.StackedLabeller": (_members, ""),
    "members.clusterers.ClustererLabeller": (partial(_part, "clusterer"), ""),
    "members.dbscan.DensityLabeller": (partial(_on_reduction, "density"), ""),
    "members.graph.VertexLabeller": (_OfVertices, ""),
    "members.kmeans.CentreLabeller": (partial(_part, "centres"), ""),
    "members.neighbourhood.VertexFinder": (_finder, ""),
    "members.pcluster.PatternLabeller": (partial(_part, "patterns"), ""),
    "members.prototypes.PrototypeLabeller": (partial(_on_reduction, "prototypes"), ""),
    "members.uspec.UspecLabeller": (partial(_on_reduction, "uspec"), ""),
}
"""What makes the part from each old class's fields, and their order if it was a tuple."""


class _StandIn:
    path: ClassVar[str]

    @cached_property
    def part(self) -> Any:
        """Made once, so that what was shared stays shared."""
        make, names = _PARTS[self.path]
        fields = zip(names.split(), self, strict=True) if isinstance(self, tuple) else vars(self)
        return make(**_current(dict(fields)))


def _current(value: Any) -> Any:
    if type(value) is list:
        return list(map(_current, value))
    if type(value) is dict:
        return {key: _current(item) for key, item in value.items()}
    return value.part if isinstance(value, _StandIn) else value


def upgraded(tag: str, state: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of the public class with this tag, from its attributes in format 1."""
    fields = _current(state)
    if tag in ("Ensemble", "MemberEnsemble"):
        fields["H"] = fields.pop("graph")
        fields["form"] = _part("form", index=fields.pop("index", None))
        for derived in ("on_device", "n_points", "n_partitions", "n_base_clusters"):
            del fields[derived]
    elif tag == "Consensus" and "labels" in fields:  # of streamed data or a Dask array
        names = ("labels", "confidence", "runner_up", "cluster_stability")
        fields["extension"] = _part("extension", **{name: fields.pop(name) for name in names})
    elif tag == "UELM" and "output_weights_" in fields:
        parts = {"frame": fields.pop("_frame"), "layer": fields.pop("_layer")}
        fields["_embedder"] = _part("embedder", **parts, weights=fields["output_weights_"])
    elif "labels_" in fields:
        fields["_labeller"], fields["_rescale"] = _predicting_steps(tag, fields)
    return fields


def _predicting_steps(tag: str, fields: dict[str, Any]) -> tuple[Any, Any]:
    members = fields["ensemble_"].labeller
    if tag == "ConsensusClustering":
        parts = {"finder": fields.pop("_finder"), "labels": fields.pop("_vertex_labels")}
        labeller = _part("by-vertex", **parts, members=members, unrefined=fields.pop("_unrefined"))
        return labeller, _part("unit-rows") if fields["metric"] == "cosine" else None
    if tag == "MREC":
        parts = {"embedder": fields["uelm_"]._embedder, "centres": fields["_labeller"]}
        divisors = fields.pop("_divisors")
        rescale = None if divisors is None else _part("unit-ranges", divisors=divisors)
        return _part("by-embedding", **parts), rescale
    return _part("by-members", members=members, consensus=fields["consensus_"]), None


def _coassociation(hypergraph: _StandIn, *arguments: Any) -> Any:
    return _public("CoAssociation")(hypergraph.part, *arguments)


_PUBLIC: dict[str, Callable[[], Any]] = {
    "coassociation.CoAssociation": lambda: _coassociation,
    "consensus.result.Consensus": lambda: _public("Consensus"),
    "distributed.result.ShardedConsensus": lambda: _public("Consensus"),
    "members.assembly.MemberEnsemble": lambda: _public("members.MemberEnsemble"),
}


def old_module(name: str) -> ModuleSpec | None:
    """Return how to import a module that is gone, if a pickle may name something within it."""
    if not any(f"coassoc.{path}".startswith(f"{name}.") for path in _PARTS | _PUBLIC):
        return None
    return ModuleSpec(name, _OldModuleLoader(), is_package=True)


class _OldModuleLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _public("Ensemble")  # a lone ensemble's own module does not load its members' tags
        for path in _PARTS | _PUBLIC:
            home, _, name = f"coassoc.{path}".rpartition(".")
            if home == module.__name__:
                setattr(module, name, _PUBLIC[path]() if path in _PUBLIC else _stand_in(path))


def _stand_in(path: str) -> type:
    names = _PARTS[path][1]
    bases = (_StandIn, namedtuple("Fields", names)) if names else (_StandIn,)
    return type(path.rpartition(".")[2], bases, {"path": path})
