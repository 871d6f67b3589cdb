"""The look of every chart. No pyplot: a user's own figures and settings are left alone."""

import base64
import contextlib
import io
import warnings
from collections.abc import Iterator

import matplotlib.style
from matplotlib.figure import Figure

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
_STYLE = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # since many publishers refuse Type 3
    "svg.hashsalt": "bezique",
    "text.parse_math": False,  # a name may hold dollar signs
    "text.usetex": False,
    "font.size": 10,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
}


@contextlib.contextmanager
def chart_style() -> Iterator[None]:
    """Make and save figures within this."""
    with matplotlib.style.context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a browser supplies the fonts
        yield


def saved(figure: Figure, kind: str, dpi: int = 110) -> bytes:
    """As `png`, `svg` or `pdf`, with no date in it."""
    picture = io.BytesIO()
    undated = {"CreationDate" if kind == "pdf" else "Date": None}
    figure.savefig(picture, format=kind, dpi=dpi, metadata=undated)
    return picture.getvalue()


def as_address(svg: bytes) -> str:
    """For an `<img>` in a report."""
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
