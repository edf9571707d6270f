"""Fits that were saved with the brackets missing from their effects' names, under the names that they have now."""

from collections.abc import Mapping
from dataclasses import replace

from hbelief.inference.formulas.design import Design
from hbelief.inference.map.fit import MapFit
from hbelief.inference.posterior import PosteriorFit


def relabelled_map(fit: MapFit, design: Design) -> MapFit:
    names = [_relabelled(name, design.relabelled) for name in fit.effects["quantity"]]
    return replace(fit, effects=fit.effects.assign(quantity=names)) if names else fit


def relabelled_posterior(fit: PosteriorFit, design: Design) -> PosteriorFit:
    tree = fit.tree.copy()
    for group in tree.children.values():
        if "quantity" in group.coords:
            names = [_relabelled(name, design.relabelled) for name in group["quantity"].to_numpy().tolist()]
            group.dataset = group.to_dataset().assign_coords(quantity=names)
    return replace(fit, tree=tree)


def _relabelled(name: str, labels: Mapping[str, str]) -> str:
    for bare, label in labels.items():
        name = name.replace(bare, label)
    return name
