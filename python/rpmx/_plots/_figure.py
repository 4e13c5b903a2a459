"""The one module that imports matplotlib when it loads."""

import io

from matplotlib.figure import Figure


class ShownFigure(Figure):
    """A notebook shows a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return png(self)


def png(figure: Figure, dpi: float | None = None) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi or "figure")
    return buffer.getvalue()
