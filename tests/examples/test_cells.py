"""examples/cells.py gives the same numbers on vkarray as on NumPy and SciPy."""

import numpy as np
import pytest
from matplotlib.image import imread
from scipy import ndimage

import vkarray as vk

pytest.importorskip("skimage")  # it has no wheels for the newest Python
from skimage.data import immunohistochemistry

from examples import cells


def test_the_measurements_match_scipy():
    rgb = immunohistochemistry()
    sharp, labels, columns = cells.analyze(vk, vk.scipy.ndimage, rgb)
    expected_sharp, expected_labels, expected_columns = cells.analyze(np, ndimage, rgb)
    np.testing.assert_allclose(sharp.to_numpy(), expected_sharp, rtol=1e-4, atol=1e-6)
    np.testing.assert_array_equal(labels.to_numpy(), expected_labels)
    assert expected_labels.max() > 50
    for name, column in columns.items():
        np.testing.assert_allclose(column.to_numpy(), expected_columns[name], 1e-5, err_msg=name)


def test_it_prints_a_table_and_saves_a_picture(tmp_path, capsys):
    cells.main([str(tmp_path / "cells.png")])
    assert "half width" in capsys.readouterr().out
    assert imread(tmp_path / "cells.png").std() > 0.1
