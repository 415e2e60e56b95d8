"""Renders clusters of similar solutions side by side."""

from collections.abc import Sequence

from grader.reports.html.code import build_highlighted_listing
from grader.reports.html.fragments import EmbeddedFragment, FragmentEmbedder, render_compressed_template
from grader.reports.html_renderer import render_blocks_html
from grader.reports.rows import GradedResults
lazy from grader.similarity.clusters import SimilarCluster

MAX_CLUSTERS = 200


def render_similar_clusters(
    clusters: Sequence[SimilarCluster], results: GradedResults
) -> list[tuple[SimilarCluster, EmbeddedFragment]]:
    """Return the first `MAX_CLUSTERS` of `clusters`, each with the listings of its solutions from `results`."""
    embedder = FragmentEmbedder()
    rendered_clusters = []
    for cluster in clusters[:MAX_CLUSTERS]:
        listings = []
        for learner, line_numbers in cluster.lines_by_learner.items():
            if source := results.get_source(learner, cluster.strongest_pair.problem):
                listing = build_highlighted_listing(source.join_package(), line_numbers)
                listings.append((learner, render_blocks_html([listing])))
        fragment = embedder.embed_fragment(render_compressed_template("pair.html", listings=listings))
        rendered_clusters.append((cluster, fragment))
    return rendered_clusters
