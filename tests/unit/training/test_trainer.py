import io

import pytest
import torch
from method_support import make_labeled_images, to_batch

from facl.pipeline.base_session import BaseSession
from facl.pipeline.resolve_config import TrainingOptions, resolve_config
from facl.training.trainer import Trainer, seed_rng

CPU = torch.device("cpu")


@pytest.fixture
def session():
    options = TrainingOptions("closer", epochs=3, settings={"batch_size": 4})
    return BaseSession(resolve_config("digits", options), make_labeled_images(range(4), 4), CPU)


def test_callback_receives_each_loss_term(session):
    calls = []
    trainer = Trainer(session.objective, session.config.recipe, CPU, lambda *x: calls.append(x))
    log = trainer.fit(*to_batch(session.base), seed=0)
    assert [(step, epoch) for step, epoch, _ in calls] == [(4, 0), (8, 1), (12, 2)]
    assert list(calls[0][2]) == ["classification", "self contrast", "closeness"]
    assert [sum(terms.values()) for _, _, terms in calls] == pytest.approx(log.epoch_losses)


@pytest.mark.parametrize(("fraction", "full_size_steps"), [(0, 0), (0.01, 1), (0.25, 3), (1, 12)])
def test_full_size_fraction_sets_the_size_of_the_last_steps(fraction, full_size_steps):
    settings = {"batch_size": 4, "training_scale": 0.5, "full_size_fraction": fraction}
    config = resolve_config("digits", TrainingOptions("ce", epochs=3, settings=settings))
    session, sizes = BaseSession(config, make_labeled_images(range(4), 4), CPU), []
    objective = session.objective
    size_before_training = objective.crops.classification_size
    objective.network.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[-1]))
    Trainer(objective, config.recipe, CPU).fit(*to_batch(session.base), seed=0)
    assert sizes == [4] * (12 - full_size_steps) + [8] * full_size_steps
    assert size_before_training == sizes[-1]  # Later sessions of a resumed run get this size.


def test_device_follows_weights_to_another_rank(session):
    content = io.BytesIO()
    torch.save(Trainer(session.objective, session.config.recipe, CPU, lambda *_: None), content)
    content.seek(0)
    assert torch.load(content, map_location="meta", weights_only=False).device.type == "meta"


def test_seed_rng_is_repeatable_and_restores_state():
    state, samples = torch.get_rng_state(), []
    for _ in range(2):
        with seed_rng(7, CPU):
            samples.append(torch.rand(3))
    assert torch.equal(*samples)
    assert torch.equal(torch.get_rng_state(), state)
