import numpy as np
import pytest
import torch
from PIL import Image

from facl.config.schema import Recipe
from facl.training.augmentation.crops import PixelCrops

UNAUGMENTED = {"views": ("identity",), "flip": False, "mean": (0, 0, 0), "std": (1, 1, 1)}


@pytest.mark.parametrize(
    "settings",
    [
        {"padding": 0},
        {"crop_area": (1, 1)},
        {"padding": 0, "crop_area": (1, 1), "resized_share": 0.5},
    ],
)
def test_training_scale_resizes_the_entire_crop(settings):
    pixels = np.random.default_rng(0).integers(256, size=(8, 20, 20, 3), dtype=np.uint8)
    recipe = Recipe().apply_overrides(
        {**UNAUGMENTED, **settings, "size": 20, "training_scale": 0.6}
    )
    torch.manual_seed(0)
    crops = PixelCrops(recipe).for_classification(torch.from_numpy(pixels))
    expected = [Image.fromarray(image).resize((12, 12), Image.BILINEAR) for image in pixels]
    errors = np.abs(crops.permute(0, 2, 3, 1).numpy() * 255 - np.stack(expected))
    assert errors.max() < 1.5


@pytest.mark.parametrize(("progress", "size", "square_size"), [(0.5, 12, 4), (1.0, 24, 8)])
def test_cutout_scales_with_the_crop(progress, size, square_size):
    settings = {"size": 24, "padding": 0, "cutout": 8, "training_scale": 0.5}
    crops = PixelCrops(
        Recipe().apply_overrides(UNAUGMENTED | settings | {"full_size_fraction": 0.2})
    )
    crops.set_progress(progress)
    torch.manual_seed(0)
    images = crops.for_classification(torch.full((64, 24, 24, 3), 255, dtype=torch.uint8))
    assert images.shape[2:] == (size, size)
    assert (images[:, 0] == 0).sum((1, 2)).max() == square_size**2
