import numpy as np
import pytest

from facl import FaclError
from facl.config.recipes import RECIPES
from facl.images.labeled import LabeledImages
from facl.methods.registry import BUILT_IN
from facl.pipeline.resolve_config import TrainingOptions, resolve_config


def resolve(dataset_kind="cifar100", parent=None, **options):
    return resolve_config(dataset_kind, TrainingOptions(**options), parent)


def make_labeled_images(num_classes, images_per_class):
    image = np.zeros((2, 2, 3), np.uint8)
    return LabeledImages.from_groups(
        {str(i): [image] * images_per_class for i in range(num_classes)}
    )


@pytest.mark.parametrize(
    ("dataset_kind", "options", "expected"),
    [
        ("cifar100", {}, "fast"),
        ("digits", {}, "paper"),
        ("cifar100", {"method": "savc"}, "paper"),
        ("cifar100", {"backbone": "resnet18.tv_in1k"}, "pretrained"),
        ("folder", {}, "train"),
        ("folder", {"backbone": "resnet20"}, "fast"),
    ],
)
def test_default_recipe(dataset_kind, options, expected):
    assert resolve(dataset_kind, **options).recipe_name == expected


def test_later_sources_take_precedence():
    assert resolve("digits", recipe="paper").recipe.epochs == 15
    assert resolve("digits", recipe="short").recipe.epochs == 30
    assert resolve("digits", recipe="short", method="alice").recipe.epochs == 8
    assert resolve("digits", method="alice", epochs=2).recipe.epochs == 2
    assert resolve("digits", epochs=2, settings={"epochs": "3"}).recipe.epochs == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "`seed` must be between"),
        ({"recipe": "slow"}, "Unknown recipe"),
        ({"method": "cec", "scorer": "cosine"}, "requires the adapter scorer"),
        ({"scorer": "adapter"}, "its own method"),
        ({"method": "cec", "recipe": "train"}, "trains on pixels"),
        ({"method": "ce", "settings": {"memory": 5}}, "Unknown setting 'memory'"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(FaclError, match=message):
        resolve(**options)


def test_child_run_keeps_parent_network_and_replaces_method_settings():
    parent = resolve("digits", method="alice", settings={"size": 12})
    recipe = resolve("digits", parent, method="teen").recipe
    assert (recipe.size, recipe.logit_scale, recipe.scorer) == (12, 16, "calibrated")
    assert "margin" not in recipe.own


@pytest.mark.parametrize(
    ("num_classes", "images_per_class", "epochs", "expected"),
    [(3, 100, None, 0), (40, 2, None, 0), (2, 1, 3, 3)],
)
def test_small_base_session_stays_frozen_unless_epochs_is_explicit(
    num_classes, images_per_class, epochs, expected
):
    base = make_labeled_images(num_classes, images_per_class)
    assert resolve("folder", epochs=epochs).resolve_for_base_session(base).recipe.epochs == expected


def test_large_base_session_keeps_epochs():
    config = resolve("folder")
    assert config.resolve_for_base_session(make_labeled_images(10, 20)) is config


def test_pretrained_transformer_brings_its_normalization():
    recipe = resolve("folder", backbone="vit_base_patch16_224.augreg_in21k").recipe
    assert (recipe.pretrained, recipe.mean, recipe.tuned_blocks) == (True, (0.5, 0.5, 0.5), 2)


def test_pretrained_convolutional_network_stays_frozen():
    recipe = resolve("folder", backbone="resnet18.tv_in1k").recipe
    assert (recipe.pretrained, recipe.mean[0], recipe.epochs) == (True, 0.485, 0)


@pytest.mark.parametrize("recipe_name", RECIPES)
def test_recipe_keeps_what_defines_each_method(recipe_name):
    for method in BUILT_IN:
        try:
            recipe = resolve("mini-imagenet", method=method.name, recipe=recipe_name).recipe
        except FaclError:
            assert recipe_name in ("pretrained", "train"), method.name
            continue
        assert {key: recipe.get_value(key) for key in method.settings} == method.settings
        if method.name == "savc":
            assert recipe.contrast != "none"
            assert recipe.epochs


@pytest.mark.parametrize(("recipe", "expected"), [("paper", ()), ("fast", ("mixing", "contrast"))])
def test_omitted_components_of_facl_are_named(recipe, expected):
    assert resolve(recipe=recipe).omitted_components == expected


def test_whitened_setting_selects_whitened_scorer():
    assert resolve("folder").recipe.scorer == "weighted"
    assert resolve("folder", settings={"shrinkage": 2}).recipe.scorer == "whitened"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (224, 1, "bicubic")),
        ({"backbone": "vit_base_patch14_dinov2.lvd142m"}, (224, 1, "bicubic")),
        ({"backbone": "resnet18.tv_in1k"}, (224, 0.875, "bilinear")),
        ({"backbone": "vit_base_patch16_384.augreg_in21k_ft_in1k"}, (384, 1, "bicubic")),
        ({"backbone": "resnet18.tv_in1k", "recipe": "paper"}, (84, 0.875, "bilinear")),
        ({"backbone": "resnet18.tv_in1k", "settings": {"crop": 1}}, (224, 1, "bilinear")),
    ],
)
def test_weights_supply_preprocessing_that_nothing_else_sets(options, expected):
    recipe = resolve("folder", **options).recipe
    assert (recipe.size, recipe.crop, recipe.interpolation) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, True),
        ({"method": "teen"}, True),
        ({"backbone": "resnet18.tv_in1k"}, True),
        ({"backbone": "convnext_atto.d2_in1k"}, False),
        ({"method": "nc-fscil"}, False),
    ],
)
@pytest.mark.parametrize("key", ["energy_pooling", "covariance_rank"])
def test_recipe_pooling_needs_its_backbone_and_no_trained_head(options, expected, key):
    direct = resolve("cub200", recipe="fast", **options)
    inherited = resolve("cub200", resolve("cub200", recipe="fast"), **options)
    assert bool(direct.recipe.get_value(key)) is expected
    assert bool(inherited.recipe.get_value(key)) is expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("mixup-or-cutmix", 0.75)),
        ({"method": "ce"}, ("mixup-or-cutmix", 0.75)),
        ({"method": "fact"}, ("none", 0.75)),
        ({"method": "finetune"}, ("none", 0.75)),
        ({"backbone": "resnet20"}, ("mixup-or-cutmix", 1)),
        ({"backbone": "resnet20", "settings": {"training_scale": 0.5}}, ("mixup-or-cutmix", 0.5)),
    ],
)
def test_recipe_blend_needs_facl_objective_and_scale_needs_its_backbone(options, expected):
    direct = resolve("cifar100", recipe="best", **options)
    inherited = resolve("cifar100", resolve("cifar100", recipe="best"), **options)
    for recipe in (direct.recipe, inherited.recipe):
        assert (recipe.blend, recipe.training_scale) == expected


def test_covariance_rank_keeps_default_scorer():
    config = resolve("folder", backbone="resnet20", settings={"covariance_rank": 8})
    assert config.recipe.scorer == "weighted"
