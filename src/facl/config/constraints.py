"""Constraints that involve several settings."""

from facl.config.schema import Recipe
from facl.utils.errors import FaclError


def check_constraints(recipe: Recipe) -> None:
    """Raise `FaclError` if the settings of a run contradict each other."""
    _check_views(recipe)
    _check_batch_sizes(recipe)
    _check_tuned_blocks(recipe)
    for key in ("crop_area", "large_area", "small_area"):
        area = recipe.get_value(key)
        if area and area[0] > area[1]:
            raise FaclError(f"{key} must be (min, max) with min <= max, got {area}.")


def _check_views(recipe: Recipe) -> None:
    views = recipe.views
    if not views or len(set(views)) < len(views):
        raise FaclError(f"views must list at least one view and no duplicates, got {views}.")
    if recipe.mixing and len(views) < 2:
        raise FaclError(
            f"mixing=true needs at least 2 views, got {views}; add a view or set mixing=false."
        )
    if recipe.one_view_each:
        for key, required in (("contrast", "none"), ("mixing", False)):
            if (value := recipe.get_value(key)) != required:
                raise FaclError(
                    f"{key}={str(value).lower()} needs every image in every view, got "
                    "one_view_each=true; set one_view_each=false."
                )


def _check_batch_sizes(recipe: Recipe) -> None:
    if recipe.batch_size < 2:
        raise FaclError(f"batch_size must be at least 2, got {recipe.batch_size}.")
    if recipe.session_batch_size == 1:
        raise FaclError("session_batch_size must be 0 or at least 2, got 1.")
    key_count = recipe.batch_size * len(recipe.views)
    if recipe.contrast != "none" and recipe.queue_size < key_count:
        raise FaclError(
            f"queue_size must be at least batch_size times the number of views, {key_count}, "
            f"got {recipe.queue_size}."
        )


def _check_tuned_blocks(recipe: Recipe) -> None:
    if not recipe.tuned_blocks:
        return
    for key, disabled in (("session_epochs", 0), ("blend", "none")):
        if (value := recipe.get_value(key)) != disabled:
            raise FaclError(
                f"{key}={value} trains on pixels, but tuned_blocks={recipe.tuned_blocks} trains "
                "on cached tokens; set tuned_blocks=0."
            )
