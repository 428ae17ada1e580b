import socket

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from support import make_image, write_classes

import facl
from facl.backbones.registry import create_backbone
from facl.config.schema import Recipe
from facl.images.labeled import LabeledImages
from facl.pipeline.selection import select_training_images


def read_backbone_weights(model):
    return safetensors.torch.load(model.encoder.serialize()["backbone"])


def test_tuning_changes_only_last_blocks(small_vit, small_settings, image_directory):
    initial = small_vit.state_dict()
    tuned = read_backbone_weights(facl.train(image_directory, epochs=2, settings=small_settings))
    changed_keys = [key for key in initial if not torch.equal(initial[key], tuned[key])]
    changed_modules = {".".join(key.split(".")[1:3]) for key in changed_keys}
    assert changed_modules == {"blocks.1", "blocks.2", "norm.weight", "norm.bias"}


def test_kept_change_interpolates_weights(small_vit, small_settings, image_directory):
    def train_weights(kept_change):
        settings = small_settings | {"kept_change": kept_change, "learning_rate": 0.01}
        return read_backbone_weights(facl.train(image_directory, epochs=1, settings=settings))

    initial, partial, full = small_vit.state_dict(), train_weights(0.25), train_weights(1)
    assert max((full[key] - initial[key]).abs().max() for key in initial) > 0.01
    for key, weight in initial.items():
        torch.testing.assert_close(partial[key], weight + 0.25 * (full[key] - weight))


def test_adapted_recipe_tunes_every_block(small_vit, image_directory, tmp_path):
    model = facl.train(image_directory, recipe="adapted", settings={"size": 32})
    initial = create_backbone(model.encoder.spec.backbone, 32).state_dict()
    trained = read_backbone_weights(model)
    for key in ("net.patch_embed.proj.weight", "net.blocks.0.mlp.fc1.weight", "net.fc_norm.bias"):
        assert 0 < (trained[key] - initial[key]).abs().max() < 1e-3
    model.save(tmp_path / "model")
    image = make_image(1, 50)
    assert facl.load(tmp_path / "model").predict(image) == model.predict(image)


def test_pretrained_model_loads_offline(
    small_vit, small_settings, image_directory, tmp_path, monkeypatch
):
    model = facl.train(image_directory, epochs=1, settings=small_settings)
    model.save(tmp_path / "model")
    create_model = timm.create_model

    def create_model_offline(name, pretrained, **options):
        assert not pretrained
        return create_model(name, pretrained, **options)

    monkeypatch.setattr(timm, "create_model", create_model_offline)
    monkeypatch.setattr(socket, "socket", None)
    assert facl.load(tmp_path / "model").predict(make_image(1, 50)) == model.predict(
        make_image(1, 50)
    )


def test_calibration_uses_images_held_out_of_tuning(small_vit, small_settings, tmp_path):
    directory = write_classes(tmp_path / "images", range(10), range(20))
    settings = small_settings | {"batch_size": 16}
    model = facl.train(directory, epochs=1, scorer="whitened", settings=settings)
    unseen_counts = sorted((~record.trained_on).sum() for record in model.state.classes.values())
    assert unseen_counts == [*[2] * 9, 20]
    assert model.state.head.calibration.held_out_photos == 38


def test_training_images_are_sampled_evenly():
    base = LabeledImages.from_groups({str(label): [b""] * 1000 for label in range(20)})
    mask = select_training_images(base, Recipe(max_training_photos=900, held_out_classes=0.1))
    assert sorted(np.bincount(base.labels[mask], minlength=20)) == [0, 0, *[50] * 18]


@pytest.mark.external_data
def test_default_model_on_grocery_images(find_external_data):
    def list_images(split, name, count):
        return sorted(find_external_data(f"grocery/{split}/{name}").iterdir())[:count]

    names = ("Banana", "Leek", "Arla-Sour-Milk")
    try:
        model = facl.train({name: list_images("train", name, 6) for name in names})
    except facl.FaclError as error:
        if "huggingface.co" not in str(error):
            raise
        pytest.skip("The pretrained weights cannot be downloaded")
    assert model.add("Pineapple", list_images("train", "Pineapple", 5)).agreement == 1
    for name in model.classes:
        (prediction,) = model.predict(list_images("test", name, 3), together=True)
        assert (prediction.label, prediction.known) == (name, True)
    landscape = find_external_data("image-formats/exif/Landscape_1.jpg")
    assert not any(prediction.known for prediction in model.predict([landscape, make_image(0, 0)]))
