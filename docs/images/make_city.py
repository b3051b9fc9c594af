"""Draw the README's picture: two of the figures of `invtraffic fit city`, side by side."""

import io
from pathlib import Path

from PIL import Image

import invtraffic

figures = invtraffic.build_report("city").figures
sizes = {"map-congestion-PM": (4.6, 4.6), "curves": (5.4, 4.6)}
picture, left = Image.new("RGB", (1500, 690)), 0
for name, size in sizes.items():
    file = io.BytesIO()
    figures[name].set_size_inches(size)
    figures[name].savefig(file, dpi=150)
    picture.paste(panel := Image.open(file), (left, 0))
    left += panel.width
picture.quantize(256, Image.Quantize.MAXCOVERAGE).save(
    Path(__file__).with_name("city.png"), optimize=True
)
