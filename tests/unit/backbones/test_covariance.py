import numpy as np
import pytest
import torch

from facl.backbones.conversion import create_probe_images
from facl.backbones.covariance import CovariancePooling, compute_matrix_square_root
from facl.backbones.encoder import load_image_encoder
from facl.runtime.session import INPUT_NAME, create_session
from facl.utils.errors import FaclError


def compute_literal_covariance(maps, weights):
    return torch.cov(maps.flatten(1), correction=0, aweights=weights.flatten())


def compute_literal_root(matrix):
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values.sqrt() @ vectors.T


def test_square_root_converges_to_eigendecomposition():
    torch.manual_seed(0)
    samples = torch.randn(3, 8, 20)
    matrices = 1000 * samples @ samples.mT
    expected = torch.stack([compute_literal_root(matrix) for matrix in matrices])
    actual = compute_matrix_square_root(matrices, steps=12)
    torch.testing.assert_close(actual, expected, atol=1e-2, rtol=1e-4)


def test_pooling_matches_literal_root_of_weighted_covariance():
    torch.manual_seed(0)
    maps, weights = torch.randn(2, 5, 6, 6) + 3, torch.rand(2, 1, 6, 6)
    pooling = CovariancePooling(5, 3)
    pooling.projection.copy_(torch.linalg.qr(torch.randn(5, 3)).Q.T)
    for index, actual in enumerate(pooling(maps, weights)):
        covariance = compute_literal_covariance(maps[index], weights[index])
        root = compute_literal_root(pooling.projection @ covariance @ pooling.projection.T)
        expected = torch.stack([root[i, j] for i in range(3) for j in range(i, 3)])
        torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


def test_fit_half_whitens_the_components_that_vary_most_within_images():
    torch.manual_seed(0)
    maps = torch.randn(40, 4, 16, 16) * torch.tensor([1.0, 8, 0.5, 2]).view(4, 1, 1)
    maps[:, 0] += 100 * torch.randn(40, 1, 1)  # Varies only between images.
    pooling = CovariancePooling(4, 2)
    pooling.fit((batch, torch.ones(len(batch), 1, 16, 16)) for batch in maps.split(16))
    expected = torch.tensor([[0.0, 0, 0, 2], [0, 1, 0, 0]])
    torch.testing.assert_close(pooling.projection.abs(), expected, atol=0.05, rtol=0)


def test_constant_feature_maps_give_zeros():
    maps, weights = torch.zeros(2, 4, 3, 3), torch.ones(2, 1, 3, 3)
    pooling = CovariancePooling(4, 2)
    pooling.fit([(maps, weights)])
    assert torch.equal(pooling(maps, weights), torch.zeros(2, 3))


@pytest.mark.parametrize("energy_pooling", [False, True])
@pytest.mark.parametrize("name", ["resnet20", "quicknet-wide"])
def test_encoder_appends_covariance_and_restores_it(create_encoder, name, energy_pooling):
    pixels = create_probe_images(24, 3)
    plain = create_encoder(name, 24, energy_pooling=energy_pooling)
    encoder = create_encoder(name, 24, energy_pooling=energy_pooling, covariance_rank=4)
    unfitted_fingerprint = encoder.fingerprint
    encoder.fit_covariance_pooling(pixels)
    features = encoder.encode(pixels)
    assert encoder.fingerprint != unfitted_fingerprint
    assert encoder.widths == (*plain.widths, 10)
    assert features[..., -10:].all()
    np.testing.assert_allclose(features[..., :-10], plain.encode(pixels), atol=1e-6)
    np.testing.assert_allclose(features[:1], encoder.encode(pixels[:1]), atol=1e-4)
    restored = load_image_encoder(encoder.spec, encoder.serialize_weights(), "cpu")
    np.testing.assert_array_equal(restored.encode(pixels), features)


def test_onnx_encoder_computes_same_covariance(create_encoder):
    pytest.importorskip("onnxruntime")
    pixels = create_probe_images(22, 1)
    encoder = create_encoder("quicknet-wide", 22, energy_pooling=True, covariance_rank=4)
    encoder.fit_covariance_pooling(pixels)
    (actual,) = create_session(encoder.serialize()["encoder"]).run(None, {INPUT_NAME: pixels})
    np.testing.assert_allclose(actual[..., -10:], encoder.encode(pixels)[..., -10:], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "rank", "message"),
    [("resnet20-bgm", 4, "set covariance_rank=0"), ("resnet20", 33, "at most 32 for resnet20")],
)
def test_encoder_rejects_unsuitable_backbone(create_encoder, name, rank, message):
    with pytest.raises(FaclError, match=message):
        create_encoder(name, 16, covariance_rank=rank)
