import numpy as np
import pytest
import torch

from facl.backbones.conversion import create_probe_images
from facl.backbones.pooling import pool_by_energy
from facl.utils.errors import FaclError


def test_energy_pooling_matches_literal_weighted_sum():
    torch.manual_seed(0)
    final, earlier = torch.randn(2, 5, 3, 3), torch.randn(2, 4, 6, 6)
    expected = [torch.zeros(2, 5), torch.zeros(2, 4)]
    for image, row, column in np.ndindex(2, 3, 3):
        vector = final[image, :, row, column]
        weight = vector @ vector / final[image].square().sum()
        block = earlier[image, :, 2 * row : 2 * row + 2, 2 * column : 2 * column + 2]
        expected[0][image] += weight * vector
        expected[1][image] += weight * block.mean((1, 2))
    torch.testing.assert_close(pool_by_energy([final, earlier]), expected)


def test_energy_pooling_averages_when_final_stage_is_zero():
    earlier = torch.arange(32.0).view(1, 2, 4, 4)
    final, pooled = pool_by_energy([torch.zeros(1, 3, 2, 2), earlier])
    assert not final.any()
    torch.testing.assert_close(pooled, earlier.mean((2, 3)))


def test_energy_pooling_changes_final_feature_at_any_depth_count(create_encoder):
    pixels = create_probe_images(21, 3)
    uniform = create_encoder("resnet20", 21).encode(pixels)
    weighted = create_encoder("resnet20", 21, energy_pooling=True).encode(pixels)
    final = create_encoder("resnet20", 21, energy_pooling=True, all_depths=False).encode(pixels)
    assert weighted.shape == uniform.shape
    assert not np.allclose(weighted, uniform, rtol=0.01)
    np.testing.assert_allclose(final, weighted[..., :64])


def test_energy_pooling_converts_to_onnx(create_encoder):
    pytest.importorskip("onnxruntime")
    # The stages' sizes, 10 and 5 and 2, are not all multiples of the last.
    encoder = create_encoder("quicknet", 22, energy_pooling=True)
    assert "encoder" in encoder.serialize()


def test_energy_pooling_rejects_backbone_without_stages(create_encoder):
    with pytest.raises(FaclError, match="energy_pooling=false"):
        create_encoder("resnet20-bgm", 16, energy_pooling=True)
