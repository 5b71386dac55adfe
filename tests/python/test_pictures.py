import io

import halfturn
import numpy as np
import pytest
from PIL import Image


def decoded(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def test_a_picture_keeps_the_orientation_and_maps_the_range():
    grey = decoded(halfturn.picture([[0, 1, 2], [3, np.nan, 9]], low=0, high=3).png)
    assert grey.shape == (256, 384)
    assert grey[::128, ::128].tolist() == [[0, 85, 170], [255, 0, 255]]


def test_the_contrast_ignores_a_hot_pixel_and_a_large_image_is_binned():
    ramp = np.tile(np.linspace(0, 1, 2049), (100, 1))
    ramp[5, 5] = 1e6
    picture = halfturn.picture(ramp)
    assert (picture.low, picture.high) == pytest.approx((0, 1), abs=0.01)
    assert decoded(picture.png)[-1] == pytest.approx(np.linspace(0, 255, 683), abs=2)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_featureless_image_is_black(value):
    assert not decoded(halfturn.picture(np.full((4, 4), value)).png).any()


def test_jupyter_shows_slices_and_the_middle_of_a_volume(daemon, truth):
    volume = daemon.volume()
    for result in (daemon.slice(z=8), volume, volume[8]):
        grey = decoded(result._repr_png_())[::3, ::3]
        assert np.corrcoef(grey.ravel(), np.nan_to_num(truth[8]).ravel())[0, 1] > 0.99
    assert volume[8, 5]._repr_png_() is None
