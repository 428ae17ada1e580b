"""Construction of the encoder, objective and head that a configuration describes."""

from collections.abc import Mapping
from math import ceil
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from facl.backbones.base import Backbone
from facl.backbones.encoder import ImageEncoder, create_image_encoder, to_float_images
from facl.backbones.views import apply_view
from facl.config.schema import Recipe
from facl.datasets.sessions import BASE_CLASS_FRACTION
from facl.images.labeled import LabeledImages
from facl.images.loading import decode_all
from facl.model.encoder import EncoderSpec
from facl.model.head import Head, create_head
from facl.model.scorers import get_scorer_class
from facl.pipeline.resolve_config import ResolvedConfig
from facl.training.augmentation.crops import PixelCrops
from facl.training.augmentation.token_crops import TokenCrops
from facl.training.objective import Objective
from facl.utils import distributed
from facl.utils.errors import FaclError, summarize_error

type Weights = Mapping[str, Tensor]

BACKBONE_PREFIX = "network."  # Of the backbone's keys in a run's base weights.
INIT_SAMPLE_PIXELS = 3000 * 32**2


def create_encoder(
    recipe: Recipe,
    base: LabeledImages | None = None,
    weights: Weights | None = None,
    backbone_weights: Path | None = None,
) -> ImageEncoder:
    """Build an encoder from a parent run's `weights`, a checkpoint file or the recipe."""
    for view in recipe.views:  # Reject an invalid view before any download.
        apply_view(torch.zeros(3, 1, 1), view)
    spec = EncoderSpec(
        backbone=recipe.backbone,
        size=recipe.size,
        crop=recipe.crop,
        mean=recipe.mean,
        std=recipe.std,
        views=recipe.views,
        all_depths=get_scorer_class(recipe.scorer).reads_all_depths,
        mirror=recipe.mirror,
        stretch=recipe.stretch,
        interpolation=recipe.interpolation,
        merge_tokens=recipe.merge_tokens,
        energy_pooling=recipe.energy_pooling,
        covariance_rank=recipe.covariance_rank,
    )
    is_pretrained = recipe.pretrained and not weights and not backbone_weights
    encoder = create_image_encoder(spec, pretrained=is_pretrained, weights_file=backbone_weights)
    if weights:
        _load_backbone_weights(encoder.backbone, weights)
    elif base is not None and not recipe.pretrained and not backbone_weights:
        sample = base.images[:: max(1, len(base) * spec.size**2 // INIT_SAMPLE_PIXELS)]
        pixels = torch.from_numpy(decode_all(sample, spec.resize_crop))
        encoder.backbone.init_from_images(encoder.normalize(to_float_images(pixels)))
    return encoder


def create_objective(
    config: ResolvedConfig, encoder: ImageEncoder, base: LabeledImages, weights: Weights | None
) -> Objective:
    """Build the method's objective on the encoder's device, with any matching `weights`."""
    num_classes = len(base.group_by_class())
    # A session schedule lists every future class; a user's data does not.
    if len(base.classes) > num_classes:
        planned_classes = len(base.classes)
    else:
        planned_classes = ceil(num_classes / BASE_CLASS_FRACTION)
    planned_classes = max(planned_classes, config.recipe.planned_classes)
    recipe = config.recipe.apply_overrides({"planned_classes": planned_classes})
    objective_class = config.method.get_objective_class()
    if recipe.tuned_blocks:
        network = encoder.backbone.as_transformer().get_last_blocks(recipe.tuned_blocks)
        crops = TokenCrops(recipe, network.num_prefix_tokens)
        objective = objective_class(network, crops, num_classes, recipe)
    else:
        pixel_crops = PixelCrops(recipe)
        if recipe.training_scale < 1:
            _check_training_size(encoder, pixel_crops.reduced_size)
        objective = objective_class(encoder.backbone, pixel_crops, num_classes, recipe)
    objective.to(encoder.device).eval()
    state = objective.state_dict()
    matching = {
        key: weight
        for key, weight in (weights or {}).items()
        if key in state and state[key].shape == weight.shape
    }
    objective.load_state_dict(matching, strict=False)
    has_new_weights = bool(weights or recipe.pretrained) and matching.keys() < state.keys()
    _check_objective(config, objective, has_new_weights=has_new_weights)
    return objective


def create_unfitted_head(recipe: Recipe, encoder: ImageEncoder) -> Head:
    scorer_class = get_scorer_class(recipe.scorer)
    keys = (*scorer_class.setting_names, *scorer_class.defaults)
    return create_head(recipe.scorer, encoder.widths, {key: recipe.get_value(key) for key in keys})


def create_origin(
    config: ResolvedConfig, encoder: ImageEncoder, trained_count: int
) -> dict[str, Any]:
    """Describe how a model was made, for `facl info`."""
    return {
        "method": config.method.name,
        "recipe": config.recipe_name,
        "pretrained": config.recipe.pretrained,
        "parameters": count_parameters(encoder),
        "trained_photos": trained_count,
    }


def count_parameters(encoder: ImageEncoder) -> int:
    return sum(parameter.numel() for parameter in encoder.backbone.parameters())


@torch.no_grad()
def _check_training_size(encoder: ImageEncoder, size: int) -> None:
    try:
        encoder.backbone(torch.zeros(1, 3, size, size, device=encoder.device))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise FaclError(
            f"training_scale gives crops of {size} pixels, which {encoder.spec.backbone} does not "
            f"take ({summarize_error(error)}); set training_scale=1."
        ) from error


def _check_objective(
    config: ResolvedConfig, objective: Objective, *, has_new_weights: bool
) -> None:
    recipe, name, world_size = config.recipe, config.method.name, distributed.get_world_size()
    capabilities = config.method.capabilities
    is_plain = len(recipe.views) == 1 and recipe.contrast == recipe.blend == "none"
    if not is_plain and not config.method.supports_facl_components():
        raise FaclError(
            f"{name} needs one view, contrast=none and blend=none, got {len(recipe.views)} views, "
            f"contrast={recipe.contrast} and blend={recipe.blend}; leave those settings out."
        )
    if not recipe.epochs:
        if capabilities.needs_trained_head and has_new_weights:
            raise FaclError(
                f"{name} trains a head along with the backbone, and has no trained head to start "
                "from; set `epochs` above 0."
            )
        return
    if world_size > 1 and not capabilities.supports_ddp:
        raise FaclError(
            f"{name}'s loss needs the entire batch on one rank; run it without torchrun."
        )
    if recipe.batch_size % world_size or recipe.batch_size < 2 * world_size:
        raise FaclError(
            f"With {world_size} processes, batch_size must be a multiple of {world_size} and at "
            f"least {2 * world_size}, got {recipe.batch_size}."
        )


def _load_backbone_weights(backbone: Backbone, weights: Weights) -> None:
    state = {
        key.removeprefix(BACKBONE_PREFIX): weight
        for key, weight in weights.items()
        if key.startswith(BACKBONE_PREFIX)
    }
    try:
        backbone.load_state_dict(state)
    except RuntimeError as error:
        raise FaclError(
            "`start_from` names a run with another backbone or size; keep that run's settings."
        ) from error
