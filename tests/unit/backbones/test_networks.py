import pytest
import torch
from torch import nn
from torch.nn import functional as F

from facl.backbones import winograd
from facl.backbones.onednn import convert_linear_layers
from facl.backbones.registry import create_backbone


def test_resnet20_has_standard_parameter_count():
    network = create_backbone("resnet20", 32)
    assert sum(parameter.numel() for parameter in network.parameters()) == 271_824
    assert network(torch.zeros(2, 3, 32, 32)).shape == (2, 64)


@pytest.mark.parametrize(
    ("input_size", "output_size"), [(1, 1), (3, 3), (7, 6), (7, 7), (15, 14), (22, 22)]
)
def test_winograd_matches_conv2d_with_gradients(input_size, output_size):
    shapes = [(3, 5, input_size, input_size), (4, 5, 3, 3)]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    actual = winograd.convolve(*inputs, output_size)
    expected = F.conv2d(*inputs, padding=1)[..., :output_size, :output_size]
    output_gradient = torch.randn_like(actual)
    results = [[y, *torch.autograd.grad(y, inputs, output_gradient)] for y in (actual, expected)]
    for actual_value, expected_value in zip(*results, strict=True):
        assert (actual_value - expected_value).norm() < 1e-4 * expected_value.norm()


@pytest.mark.parametrize(
    ("name", "size"), [("quicknet", 9), ("quicknet", 32), ("quicknet", 84), ("quicknet-deep", 24)]
)
def test_quicknet_training_convolutions_match_inference(name, size):
    network, images = create_backbone(name, size).eval(), torch.randn(2, 3, size, size)
    expected = network(images)
    for layer in network.modules():
        layer.training = isinstance(layer, nn.Conv2d)
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", ["resnet18", "resnet18-small", "resnet12"])
def test_wide_resnet_training_convolutions_match_inference(name):
    network = create_backbone(name, 8).eval()
    images = torch.randn(winograd.MIN_BATCH_SIZE, 3, 8, 8)
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.ones_(layer.weight)  # timm initializes each residual branch to zero.
    expected = network(images)
    for layer in network.modules():
        layer.training = isinstance(layer, nn.Conv2d)
    actual = network(images)
    assert 0 < (actual - expected).norm() < 1e-4 * expected.norm()  # Only the rounding differs.


def test_convert_conv_layers_preserves_parameters_and_rng_and_skips_other_kernels():
    other_options = [{"stride": 2}, {"groups": 2}, {"bias": True}, {"padding_mode": "reflect"}]
    network = nn.Sequential(
        *(
            nn.Conv2d(128, 4, 3, **{"padding": 1, "bias": False} | options)
            for options in [{}, {"dilation": 2}, {"padding": 0}, *other_options]
        )
    )
    parameters, rng_state = dict(network.named_parameters()), torch.get_rng_state()
    winograd.convert_conv_layers(network)
    assert [type(layer) for layer in network] == [winograd.WinogradConv2d] + [nn.Conv2d] * 6
    assert all(network.get_parameter(key) is value for key, value in parameters.items())
    assert torch.equal(torch.get_rng_state(), rng_state)


def test_convert_linear_layers_preserves_parameters_outputs_and_rng():
    network = nn.Sequential(nn.Linear(4, 8), nn.Sequential(nn.Linear(8, 3, bias=False)))
    inputs = torch.randn(5, 4)
    parameters, expected = dict(network.named_parameters()), network(inputs)
    rng_state = torch.get_rng_state()
    convert_linear_layers(network)
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert list(parameters) == list(network.state_dict())
    assert all(network.get_parameter(name) is value for name, value in parameters.items())
    with torch.no_grad():
        torch.testing.assert_close(network(inputs), expected)


def test_resnet32_has_standard_depth():
    network = create_backbone("resnet32", 32)
    convs = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)]
    assert sum(conv.kernel_size == (3, 3) for conv in convs) == 31
