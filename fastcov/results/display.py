"""The colours that the figures and the report share."""

# Okabe and Ito's colours and then Paul Tol's, both made for colour-blind readers.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#aa4499",
    "#999933",
    "#882255",
    "#44aa99",
)
NEUTRAL_COLOUR = "#bdbdbd"
LIKELY_CAUSE_COLOUR, SHARED_CAUSE_COLOUR = COLOURS[:2]  # in the figure of two traits
R2_EDGES = (0.2, 0.4, 0.6, 0.8)
R2_STRENGTHS = (0.3, 0.5, 0.75, 1.0)  # the saturation above each edge


def get_signal_colour(index: int) -> str:
    """Choose a signal's colour.

    Args:
        index: The signal's index in its locus, from 0.

    Returns:
        A hexadecimal RGB colour.
    """
    return COLOURS[index % len(COLOURS)]
