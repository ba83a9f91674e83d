"""One template of several chains that lie in one frame, so that it also tells how they are placed."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hhmodel.records import Hit, Template


def join_templates(templates: Sequence[Template]) -> Template:
    """The templates cover different chains of one query. The result has the name and file of the first along it."""
    templates = sorted(templates, key=lambda template: template.hit.query_index[0])
    chains = [template.chain for template in templates]
    position, count = np.full_like(templates[0].position, -1), 0
    for template in templates:
        position = np.where(template.position >= 0, template.position + count, position)
        count += len(template.chain.sequence)
    chain = replace(
        chains[0],
        sequence="".join(each.sequence for each in chains),
        xyz=np.concatenate([each.xyz for each in chains]),
        bfactor=np.concatenate([each.bfactor for each in chains]),
    )
    return replace(
        templates[0], hit=join_hits([template.hit for template in templates]), chain=chain, position=position
    )


def join_hits(hits: Sequence[Hit]) -> Hit:
    """One hit of several that follow each other along the query. It has the first's name, and their summed scores."""
    if len(hits) == 1:
        return hits[0]
    pairs = [len(hit.query_index) for hit in hits]
    offsets = np.cumsum([0, *(len(hit.template_sequence) for hit in hits)])

    def track(name: str) -> str:
        joined = "".join(getattr(hit, name).ljust(count) for hit, count in zip(hits, pairs, strict=True))
        return joined if any(getattr(hit, name) for hit in hits) else ""

    def mean(name: str) -> float:
        return sum(getattr(hit, name) * count for hit, count in zip(hits, pairs, strict=True)) / sum(pairs)

    def total(name: str) -> float:
        """A chain that was aligned without a search has no score, and is taken to score as the others do."""
        known = [(getattr(hit, name), count) for hit, count in zip(hits, pairs, strict=True)]
        known = [each for each in known if not math.isnan(each[0])]
        return sum(value for value, _ in known) * sum(pairs) / sum(count for _, count in known) if known else math.nan

    return replace(
        hits[0],
        template_sequence="".join(hit.template_sequence for hit in hits),
        query_index=np.concatenate([hit.query_index for hit in hits]),
        template_index=np.concatenate([hit.template_index + at for hit, at in zip(hits, offsets, strict=False)]),
        reliability=np.concatenate([hit.reliability for hit in hits]),
        has_posteriors=any(hit.has_posteriors for hit in hits),
        match=track("match"),
        consensus=track("consensus"),
        probability=float(np.fmin.reduce([hit.probability for hit in hits])),
        score=total("score"),
        ss_score=total("ss_score"),
        sum_probs=total("sum_probs"),
        identity=mean("identity"),
        similarity=mean("similarity"),
    )
