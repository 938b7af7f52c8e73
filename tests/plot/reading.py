"""What a reader sees on a plot."""

from matplotlib.colors import to_hex


def words(ax):
    legend = ax.get_legend().get_texts() if ax.get_legend() else []
    return " | ".join(text.get_text().replace("\n", " ") for text in [*ax.texts, *legend])


def badges(ax):
    return {text.get_text(): text for text in ax.texts if text.get_bbox_patch()}


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def hexes(colours):
    return [to_hex(colour) for colour in colours]
