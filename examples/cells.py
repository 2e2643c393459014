"""Deconvolve a micrograph of tissue, segment the nuclei of its cells, and measure them.

The image ships with scikit-image, and has no known copyright restrictions. It shows glands of the
colon, stained brown with DAB, in connective tissue whose nuclei are stained blue with haematoxylin.
It was taken at the Center for Microscopy and Molecular Imaging (CMMI).

Each step takes its modules as `xp` and `ndimage`, so the same code runs on NumPy and SciPy.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from skimage.data import immunohistochemistry

import vkarray as vk

# The absorption of red, green and blue light by haematoxylin, eosin and DAB, as in `skimage.color`.
STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
# The image comes without a point spread function, so a Gaussian of this many pixels is assumed.
BLUR, ITERATIONS = 1.2, 10
# Thresholds on optical density, and the least area of a nucleus in pixels.
GLAND_DENSITY, NUCLEUS_DENSITY, MIN_AREA = 0.2, 0.22, 20


def separate_stains(xp, rgb):
    """The optical densities of haematoxylin and of DAB. By the Beer-Lambert law they add up."""
    absorbance = -xp.log10((rgb.astype("float32") + 1) / 256)
    densities = absorbance @ xp.asarray(np.linalg.inv(STAINS).astype("float32"))
    return xp.maximum(densities[..., 0], 1e-3), densities[..., 2]


def richardson_lucy(ndimage, blurred):
    estimate = blurred
    for _ in range(ITERATIONS):
        ratio = blurred / ndimage.gaussian_filter(estimate, BLUR)
        estimate = estimate * ndimage.gaussian_filter(ratio, BLUR)
    return estimate


def segment(xp, ndimage, haematoxylin, glands):
    """The labels of the nuclei outside the glands, and their count. Touching nuclei share one."""
    nuclei = ndimage.binary_opening(haematoxylin > NUCLEUS_DENSITY) & ~glands
    nuclei = ndimage.binary_fill_holes(nuclei)
    labels, count = ndimage.label(nuclei)
    areas = ndimage.sum_labels(nuclei, labels, xp.arange(count + 1))
    return ndimage.label(areas[labels] >= MIN_AREA)


def analyze(xp, ndimage, rgb):
    """The deconvolved image, the labels of the nuclei, and a column for each measurement."""
    haematoxylin, dab = separate_stains(xp, xp.asarray(rgb))
    sharp = richardson_lucy(ndimage, haematoxylin)
    glands = ndimage.gaussian_filter(dab, 4) > GLAND_DENSITY
    labels, count = segment(xp, ndimage, sharp, glands)

    index = xp.arange(1, count + 1)
    centers = xp.asarray(ndimage.center_of_mass(labels > 0, labels, index))
    columns = {
        "row": centers[:, 0],
        "column": centers[:, 1],
        "area": ndimage.sum_labels(labels > 0, labels, index),
        "half width": ndimage.maximum(ndimage.distance_transform_edt(labels), labels, index),
        "density": ndimage.mean(sharp, labels, index),
        "to gland": ndimage.minimum(ndimage.distance_transform_edt(~glands), labels, index),
    }
    return sharp, labels, columns


def print_table(columns):
    table = np.column_stack([*columns.values()])
    print(f"{len(table)} nuclei. Lengths are in pixels.\n")
    print(" " * 8 + "".join(f"{name:>12}" for name in columns))
    rows = {f"no. {at + 1}": table[at] for at in np.argsort(-columns["area"])[:5]}
    for name, row in {**rows, "median": np.median(table, axis=0)}.items():
        print(f"{name:<8}" + "".join(f"{value:12.2f}" for value in row))


def save_picture(path, rgb, sharp, labels):
    figure = Figure(figsize=(10.5, 3.8), layout="constrained")
    titles = "Micrograph", "Haematoxylin, deconvolved", f"{labels.max()} nuclei outside the glands"
    panels = figure.subplots(1, 3)
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title)
        panel.set_axis_off()
    panels[0].imshow(rgb)
    panels[1].imshow(sharp, cmap="gray_r", vmin=0, vmax=0.7)
    panels[2].imshow(rgb.mean(axis=2), cmap="gray", vmin=-255, vmax=255)
    panels[2].imshow(np.ma.masked_where(labels == 0, labels % 7), cmap="Dark2", vmin=0, vmax=8)
    figure.savefig(path)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", default="cells.jpg", help="the file to write")
    path = parser.parse_args(arguments).picture
    rgb = immunohistochemistry()
    sharp, labels, columns = analyze(vk, vk.scipy.ndimage, rgb)
    print_table({name: column.to_numpy() for name, column in columns.items()})
    save_picture(path, rgb, sharp.to_numpy(), labels.to_numpy())
    print(f"\nSaved {path}")


if __name__ == "__main__":
    main()
