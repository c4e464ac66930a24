"""Make the images of the README and the docs. It needs pdflatex and pdftoppm.

Run it from the repository's root: python docs/images/make.py
"""

import subprocess
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image, ImageChops, ImageOps

import bayes_sym as bs
from bayes_sym.render.figures import SIZE

FOLDER = Path(__file__).parent

post = bs.Model("theta ~ Beta(a, b); k ~ Binomial(n, theta)").posterior("theta", given="k")

with tempfile.TemporaryDirectory() as name:
    pdf = post.derivation().save(Path(name, "page.pdf"))
    subprocess.run(["pdftoppm", "-r", "150", "-gray", "-png", "-singlefile", pdf, pdf], check=True)
    with Image.open(f"{pdf}.png") as page:
        body = page.convert("L").crop((0, 0, page.width, page.height * 3 // 4))  # no page number
    text = body.crop(ImageChops.invert(body).getbbox())
    ImageOps.expand(text, 24, "white").save(FOLDER / "derivation.png", optimize=True)

figure = Figure(figsize=SIZE, layout="constrained")
post.subs(a=4, b=4, n=10, k=8).plot(figure.subplots())
figure.savefig(FOLDER / "posterior.png", dpi=130)
