"""Fitting the correction that differs from class to class."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.class_wise import ClassWise, Components, class_terms, row_views
from corestack_cli.methods.forward.classes import Forecasts
from corestack_cli.methods.learners.classes.per_class import fit_per_class
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.table import Sample

_COMPONENTS = 32
_LEAST_VARIANCE = 1e-8


def fit_class_wise(features: Forecasts, sample: Sample, seed: int) -> ClassWise:
    table = sample.table
    views = tuple(map(_fit_components, row_views(features))) if table.class_ids is None else ()
    n_classes = table.n_classes + table.is_shortlist
    sizes = [1, 1, *[len(table.predictions)] * 2, *(view.axes.shape[1] for view in views)]
    groups = np.repeat(np.arange(len(sizes)), sizes)
    coefficients, evidence = fit_per_class(
        class_terms(features, views), groups, n_classes, features.corrected, Truth.of(sample)
    )
    return ClassWise(
        views, coefficients.astype(np.float32), evidence.after(features.basis.evidence.complexity).log
    )


def _fit_components(values: Floats) -> Components:
    centre = values.mean(axis=1, keepdims=True)
    centred = values - centre
    variances, axes = np.linalg.eigh((centred @ centred.T).astype(np.float64) / values.shape[1])
    scale = np.sqrt(max(variances[-_COMPONENTS:].sum(), _LEAST_VARIANCE))
    return Components(centre, (axes[:, -_COMPONENTS:] / scale).astype(np.float32))
