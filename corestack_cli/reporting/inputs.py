"""What a report is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import pack
from corestack_cli.core.report import Measure
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.sources_file import with_listed_files
from corestack_cli.pipeline.steps import Pipeline
from corestack_cli.pipeline.stores import OpenBlend, labelled_pool
from corestack_cli.reporting import evaluator_for
from corestack_cli.reporting.evaluator import Evaluator
from corestack_cli.reporting.recorded import ScoreRecord, score_record_of
from corestack_cli.storage.fingerprint import fingerprint_sources
from corestack_cli.storage.store import Store, is_store, open_store


@dataclass(frozen=True)
class ReportInputs:
    blend: OpenBlend
    pool_store: Store
    settings: ReportSettings
    runtime: Runtime
    earlier: OpenBlend | None
    """The blend named by `--against`."""

    @classmethod
    def open(cls, source: str, settings: ReportSettings, runtime: Runtime) -> Self:
        blend = OpenBlend.at(source)
        if settings.pool is None and (linked := blend.pool_address) and not is_store(linked):
            raise InputError(
                f"{blend.store.address} was made from {linked}, which is no longer there. "
                "Give its new place with --pool."
            )
        earlier = None if settings.against is None else OpenBlend.at(settings.against)
        return cls(blend, blend.pool_store(settings.pool), settings, runtime, earlier)

    @cached_property
    def pool(self) -> Pool:
        """The out-of-fold rows that the blend was fitted on."""
        return labelled_pool(self.pool_store)

    @cached_property
    def pipeline(self) -> Pipeline:
        """The steps that made the blend."""
        return Pipeline.repeating(self.blend.store, self.runtime)

    @cached_property
    def evaluator(self) -> Evaluator:
        return evaluator_for(self.blend.task.name)

    @property
    def metric(self) -> str:
        return self.blend.sections.fit.metric

    @property
    def measure(self) -> Measure:
        return self.evaluator.measure(self.metric)

    @property
    def seed(self) -> int:
        return self.settings.seed or 0

    @property
    def tests(self) -> dict[str, str]:
        """The test pools' addresses, by the names to show."""
        return dict(zip(short_names(self.settings.test), self.settings.test, strict=True))

    def best_first(self, scores: Mapping[str, float]) -> list[str]:
        sign = -1 if self.measure.higher_is_better else 1
        return sorted(scores, key=lambda name: (sign * scores[name], name))

    @cached_property
    def earlier_pool_store(self) -> Store | None:
        """The pool that the earlier blend was fitted on, if it is still to be found."""
        if self.earlier is None or (address := self.earlier.pool_address) is None:
            return None
        fingerprint = self.earlier.store.link_fingerprint("pool")
        if fingerprint == self.pool_store.fingerprint:
            return self.pool_store
        found = open_store(address) if is_store(address) else None
        return found if found and found.fingerprint == fingerprint else None

    @cached_property
    def earlier_record(self) -> ScoreRecord:
        assert self.earlier is not None
        return score_record_of(self.earlier)

    @property
    def addresses(self) -> list[str]:
        """Of all that is read, which no output may replace."""
        stores = [
            self.blend.store,
            self.pool_store,
            self.earlier and self.earlier.store,
            self.earlier_pool_store,
        ]
        files = [*self.settings.test, self.settings.ood, self.settings.reference, self.settings.class_counts]
        return [store.address for store in stores if store] + [file for file in files if file]

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings that shape the store, with names for paths."""
        settings = self.settings
        files = {name: getattr(settings, name) for name in ("ood", "reference", "class_counts", "against")}
        named = {key: short_names([address])[0] for key, address in files.items() if address}
        flags = {"ablation": settings.ablation, "tau_sweep": settings.tau_sweep}
        chosen = {
            "test": list(self.tests),
            **named,
            **flags,
            "on_shift": settings.on_shift,
            "align": settings.align,
            "trust": list(settings.trust),
        }
        nested = {} if settings.nested is None else {"nested": settings.nested}
        return {"seed": self.seed, **nested} | {key: value for key, value in chosen.items() if value}

    @property
    def identity(self) -> object:
        settings = self.settings
        models = [*settings.test, settings.ood, settings.reference]
        sources = [*models, settings.class_counts, settings.against]
        fingerprints = [
            source and fingerprint_sources(with_listed_files([source]) if source in models else [source])
            for source in sources
        ]
        earlier = self.earlier and [self.earlier_pool_store is None, pack(self.earlier_record)]
        return [self.blend.store.fingerprint, fingerprints, earlier, self.recorded]


def short_names(addresses: Sequence[str]) -> list[str]:
    """The shortest ends of the paths that tell them apart, less the suffix of a store or its manifest."""
    paths = [
        PurePath(address.rstrip("/").removesuffix(".zarr").removesuffix(".yaml")) for address in addresses
    ]
    for length in range(1, max((len(path.parts) for path in paths), default=1) + 2):
        names = ["/".join(path.parts[-length:]) or "." for path in paths]
        if len(set(names)) == len(names):
            return names
    raise InputError("--test names the same pool twice.")
